"""Temporal losses: strokes must follow the picture, and not the generator's lattice."""

from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from calibration.data.crops import noise_for, uniform, window
from calibration.data.regions import opponents
from calibration.hardware import constant
from engines.layout import MARGIN
from engines.temporal.noise import NOISE_CELL

Paint = Callable[[Tensor, Tensor], Tensor]  # of photographs and noise

LATTICE, LATTICE_TILE = 8, 64  # in pixels


def lattice_loss(painted: Tensor) -> Tensor:
    """How far the frequencies of the generator's strides stand out from those beside them."""
    side = min(LATTICE_TILE, painted.shape[2] // LATTICE * LATTICE)
    tiles = opponents(painted)[:, 0].unfold(1, side, side).unfold(2, side, side).flatten(0, 2)
    taper = torch.hann_window(side, device=painted.device)
    spectra = torch.fft.fft2((tiles - tiles.mean((1, 2), keepdim=True)) * taper * taper[:, None])
    power = torch.view_as_real(spectra).square().sum(3).mean(0) + 1e-3
    # The larger of two directions, or level strokes would count as a lattice.
    beside = torch.maximum(*(power.roll(2, axis) + power.roll(-2, axis) for axis in (0, 1))) / 2
    step = side // LATTICE
    return (power / beside)[::step, ::step].flatten()[1:].log().relu().mean()


class Repainting:
    """Photographs as the next frame might show them: moved, with other exposure and noise."""

    def __init__(
        self, paint: Paint, photos: Tensor, painted: Tensor, random: np.random.Generator
    ) -> None:
        self._paint, self._painted = paint, painted
        self._down, self._right = random.integers(MARGIN, size=2).tolist()
        moved = photos.roll((-self._down, -self._right), (2, 3)) * uniform(0.96, 1.04, photos)
        self._moved = moved + torch.randn_like(photos) * uniform(0, 0.015, photos)

    def _change(self, noise: Tensor) -> Tensor:
        side = self._painted.shape[2] - 3 * MARGIN
        before = window(self._painted, MARGIN + self._down, MARGIN + self._right, side)
        return window(self._paint(self._moved, noise), MARGIN, MARGIN, side) - before

    def steadiness_loss(self, noise: Tensor) -> Tensor:
        """When the noise moves with the picture, so must all the paint."""
        span = noise.shape[2] * NOISE_CELL / 2
        shift = constant(((1, 0, self._right / span), (0, 1, self._down / span)), noise.device)
        grid = F.affine_grid(shift.expand(len(noise), 2, 3), list(noise.shape), align_corners=False)
        moved = F.grid_sample(noise, grid, "bicubic", "border", align_corners=False)
        return self._change(moved).abs().mean()

    def anchor_loss(self, where: Tensor) -> Tensor:
        """Where this half-size mask says so, strokes must come from the picture and not the noise.

        Flow is least reliable at the edge of a moving thing, and noise dragged there would show.
        """
        change = F.avg_pool2d(self._change(noise_for(self._moved)), 2)
        top, left = (MARGIN + self._down) // 2, (MARGIN + self._right) // 2
        return (window(where, top, left, change.shape[2]) * change.abs()).mean()
