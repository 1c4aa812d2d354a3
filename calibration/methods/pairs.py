"""Learning from photographs that an artist has repainted, on patches (Texler and others, 2020)."""

from collections.abc import Mapping

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from calibration.data.crops import noise_for, turned_crops, uniform
from calibration.losses.discriminators import StrokeDiscriminator
from calibration.losses.objective import Lesson
from calibration.losses.temporal import lattice_loss
from calibration.methods.method import Materials, Method
from calibration.recipe import StyleRecipe
from engines.errors import UsageError
from engines.tensors import to_batch

ZOOMS, MAX_TILT = (0.88, 1.14), 10  # as the shot may go on; the tilt is in degrees


def _fine_contrast(pictures: Tensor) -> Tensor:
    """The local amount of fine detail, wherever exactly it lies."""
    grey = pictures.mean(1, keepdim=True)
    across, down = grey.diff(dim=3)[:, :, 1:], grey.diff(dim=2)[..., 1:]
    return F.avg_pool2d(torch.cat([across, down], 1).abs(), 8, 4)


class Pairs(Method):
    """The repaintings are the photographs' labels. A style named as a photograph has only that one.

    It needs no pretrained network, so nothing is downloaded.
    """

    family = "pairs"
    weights = {"pixels": 10.0, "contrast": 8.0, "critic": 0.03, "lattice": 0.1}
    usual_recipe = {"batch": 4, "crop": 104, "learning_rate": 1.5e-3}
    gpu_recipe = {"batch": 32}

    def __init__(self, materials: Materials) -> None:
        super().__init__(materials)
        if not materials.labels:
            raise UsageError("the pairs method needs --pair PHOTO PAINTED")
        self._pairs = {
            name: to_batch([np.dstack([materials.photos[name], painted])]).to(materials.device)
            / 255
            for name, painted in materials.labels.items()
        }
        self._critic = self.objectives["strokes"] = StrokeDiscriminator()

    def shown(self) -> Mapping[str, np.ndarray]:
        return {name: self.materials.photos[name] for name in self._pairs}

    def _patches(self, style: StyleRecipe, random: np.random.Generator) -> tuple[Tensor, Tensor]:
        names = [style.name] if style.name in self._pairs else list(self._pairs)
        side, count = self.recipe.crop, self.recipe.batch
        spans = ZOOMS[0] * side, ZOOMS[1] * side
        crops = [
            turned_crops(self._pairs[name], side, spans, MAX_TILT, overhang=True, mirror=False)
            for name in random.choice(names, count)
        ]
        photos, wanted = ((both := torch.cat(crops)) * uniform(0.9, 1.1, both)).split(3, 1)
        photos = photos + torch.randn_like(photos[:, :1]) * uniform(0, 0.01, photos)
        return photos.clamp(0, 1).contiguous(memory_format=torch.channels_last), wanted.clamp(0, 1)

    def lesson(self, style: StyleRecipe, random: np.random.Generator) -> Lesson:
        photos, wanted = self._patches(style, random)
        painted = self.student.painter(style.name)(photos, noise_for(photos))
        # Pixels alone would blur every stroke whose place the network cannot guess.
        losses = {
            "pixels": F.l1_loss(painted, wanted),
            "contrast": F.l1_loss(_fine_contrast(painted), _fine_contrast(wanted)),
            "lattice": lattice_loss(painted),
            "critic": self._critic.painter_loss(painted[:2]),
        }
        return losses, self._critic.own_loss(wanted[:2], painted[:2])
