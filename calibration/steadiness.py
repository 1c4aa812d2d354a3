"""Losses that paint a photograph again, a little changed, and ask for the same picture."""

from collections.abc import Callable

import numpy as np
import torch.nn.functional as F
from torch import Tensor

from calibration.crops import grain_crops, window
from engines.grain import GRAIN_CELL
from engines.layout import MARGIN

Paint = Callable[[Tensor, Tensor], Tensor]  # of photographs and grain


def _warped(batch: Tensor, affine: Tensor) -> Tensor:
    grid = F.affine_grid(affine, list(batch.shape), align_corners=False)
    return F.grid_sample(batch, grid, "bicubic", "border", align_corners=False)


class Repainting:
    """The photograph as the next frame might show it: moved, with other exposure and noise."""

    def __init__(
        self, paint: Paint, photo: Tensor, painted: Tensor, random: np.random.Generator
    ) -> None:
        self._paint, self._painted, self._random = paint, painted, random
        self._down, self._right = random.integers(MARGIN, size=2).tolist()
        noise = photo.new_tensor(random.standard_normal(photo.shape, np.float32))
        moved = photo.roll((-self._down, -self._right), (2, 3)) * random.uniform(0.96, 1.04)
        self._moved = moved + noise * random.uniform(0, 0.015)

    def _change(self, grain: Tensor) -> Tensor:
        side = self._painted.shape[2] - 3 * MARGIN
        before = window(self._painted, MARGIN + self._down, MARGIN + self._right, side)
        return window(self._paint(self._moved, grain), MARGIN, MARGIN, side) - before

    def steadiness_loss(self, grain: Tensor) -> Tensor:
        """When the grain moves with the picture, so must all the paint."""
        span = grain.shape[2] * GRAIN_CELL / 2
        shift = grain.new_tensor([[[1, 0, self._right / span], [0, 1, self._down / span]]])
        return self._change(_warped(grain, shift)).abs().mean()

    def anchor_loss(self, where: Tensor) -> Tensor:
        """Where this half-size mask says so, strokes must come from the picture and not the grain.

        Flow is least reliable at the edge of a moving thing, and grain dragged there would show.
        """
        other_grain = grain_crops(1, self._moved.shape[2], self._random).to(where.device)
        change = F.avg_pool2d(self._change(other_grain), 2)
        top, left = (MARGIN + self._down) // 2, (MARGIN + self._right) // 2
        return (window(where, top, left, change.shape[2]) * change.abs()).mean()
