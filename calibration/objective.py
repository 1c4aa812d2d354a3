"""What the painter is asked for, in one style."""

from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from calibration.critic import PatchCritic
from calibration.crops import grain_crops, painting_crops
from calibration.hardware import mixed_precision
from calibration.losses import (
    MotifLoss,
    TextureLoss,
    blotch_loss,
    content_loss,
    faceted,
    palette_loss,
    structure_loss,
    tone_correlation,
)
from calibration.recipe import StyleRecipe
from calibration.vgg import Vgg16
from engines.grain import FACET_CHANNEL, GRAIN_CELL
from engines.layout import MARGIN

JITTER = 8
TARGET_CROPS = 128
TONE_TARGET = 0.9  # much closer to the source is a tinted photograph
CLOSE_UP = 96  # the side of the crop that VGG sees at full size
MOTIF_LAYERS = (2, 3, 6)  # relu3_1 and relu4_1 at half size, relu3_1 close up

Paint = Callable[[Tensor, Tensor], Tensor]


def _window(batch: Tensor, top: int, left: int, side: int) -> Tensor:
    return batch[..., top : top + side, left : left + side]


def _shifted(batch: Tensor, down: float, right: float) -> Tensor:
    """Move the content up and left, by fractions of a pixel too."""
    rows, columns = batch.shape[2:]
    shift = batch.new_tensor([[[1, 0, 2 * right / columns], [0, 1, 2 * down / rows]]])
    grid = F.affine_grid(shift, list(batch.shape), align_corners=False)
    return F.grid_sample(batch, grid, "bicubic", "border", align_corners=False)


class StyleObjective(nn.Module):
    """Holds the painting's targets and its critic."""

    def __init__(
        self,
        painting: np.ndarray,
        style: StyleRecipe,
        crop: int,
        vgg: Vgg16,
        random: np.random.Generator,
    ) -> None:
        super().__init__()
        self._painting, self._random, self._device = painting, random, vgg.mean.device
        self._vgg = vgg.forward  # not a submodule: it is shared, and not for checkpoints
        self._style = style
        self._side = crop - 2 * MARGIN - JITTER
        # Crops of the size that training sees, so that VGG's border effects match.
        features = self._features(self._painting_crops(TARGET_CROPS))
        self.textures = nn.ModuleList(TextureLoss(layer) for layer in features)
        self.motifs = nn.ModuleList(MotifLoss(features[index]) for index in MOTIF_LAYERS)
        self.critic = PatchCritic()

    def _painting_crops(self, count: int) -> Tensor:
        return painting_crops(self._painting, count, self._side, self._style.tilt, self._random).to(
            self._device
        )

    def _random_window(self, batch: Tensor, side: int) -> Tensor:
        top, left = self._random.integers(batch.shape[2] - side + 1, size=2)
        return _window(batch, top, left, side)

    def _features(self, batch: Tensor) -> list[Tensor]:
        # Half size gives the shapes at a quarter of the cost; a small close-up gives the marks.
        close_up = self._random_window(batch, min(CLOSE_UP, self._side))
        return self._vgg(F.avg_pool2d(batch, 2)) + self._vgg(close_up, depth=3)

    def _unsteadiness(self, paint: Paint, photo: Tensor, grain: Tensor, painted: Tensor) -> Tensor:
        """How much the painting changes when its source moves and gains sensor noise."""
        down, right = self._random.integers(MARGIN, size=2).tolist()
        noise = torch.randn_like(photo) * self._random.uniform(0, 0.015)
        moved = paint(
            photo.roll((-down, -right), (2, 3)) + noise,
            _shifted(grain, down / GRAIN_CELL, right / GRAIN_CELL),
        )
        side = self._side + JITTER - MARGIN
        expected = _window(painted, MARGIN + down, MARGIN + right, side)
        return F.l1_loss(_window(moved, MARGIN, MARGIN, side), expected)

    def forward(self, paint: Paint, photos: Tensor) -> tuple[dict[str, Tensor], Tensor]:
        """Return the painter's unweighted losses, and the critic's own loss."""
        grain = grain_crops(len(photos), photos.shape[2], self._random).to(self._device)
        whole = paint(photos, grain)
        # The window falls at random, or the painter learns VGG's pooling lattice as a checkerboard.
        # All losses share it, or the painter hides what one of them dislikes along the border.
        top, left = MARGIN + self._random.integers(JITTER + 1, size=2)
        wanted = faceted(photos, grain[:, FACET_CHANNEL, None] * self._style.facets)
        painted, source = (_window(x, top, left, self._side) for x in (whole, wanted))
        real = self._painting_crops(8)
        features = self._features(painted)
        seen = self._vgg(F.avg_pool2d(source, 2), depth=3)
        textures = [loss(layer) for loss, layer in zip(self.textures, features, strict=True)]
        motifs = [loss(features[i]) for loss, i in zip(self.motifs, MOTIF_LAYERS, strict=True)]
        correlation = tone_correlation(painted, source)
        judged = self._random_window(painted, self._side * 2 // 3)
        genuine = self._random_window(real[: len(photos)], judged.shape[2])
        with mixed_precision(self._device):
            critic = self.critic.painter_loss(judged)
            own = self.critic.own_loss(genuine, judged)
        return {
            "texture": torch.stack(textures).mean(),
            "motif": torch.stack(motifs).mean(),
            "palette": palette_loss(painted, real),
            "critic": critic,
            "content": content_loss(features[2], seen[2]),
            "blotch": blotch_loss(painted, source, self._style.skin),
            "structure": structure_loss(painted, source),
            "tone": (TONE_TARGET - correlation[:, 0]).relu().mean(),
            "hue": 1 - correlation[:, 1:].mean(),
            "steadiness": self._unsteadiness(paint, photos[:1], grain[:1], whole[:1]),
        }, own
