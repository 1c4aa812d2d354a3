"""What the published methods share."""

from abc import abstractmethod
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from calibration.hardware import mixed_precision
from calibration.losses.content import tone_shortfall
from calibration.losses.objective import Lesson, Losses
from calibration.losses.perceptual import range_loss, variation_loss
from calibration.losses.texture import palette_loss
from calibration.methods.adain import AnyStyleMethod
from calibration.methods.method import Method, Student
from calibration.recipe import StyleRecipe
from engines.networks.generator import Generator
from engines.styles.file import Style

TIDY = {"variation": 8.0, "range": 4.0}
# Not in the papers. Their Caffe VGG sees colour and shade; with torchvision's, pictures go grey.
COLOURED = TIDY | {"palette": 4.0, "tone": 2.0}
SMALL: dict[str, Any] = {"batch": 2, "crop": 112, "short_side": 288, "learning_rate": 2e-3}
TONE = 0.8


def tidy(painted: Tensor) -> Losses:
    """The total variation loss, and a loss on colours outside 0..1."""
    return {"variation": variation_loss(painted.float()), "range": range_loss(painted.float())}


def coloured(painted: Tensor, photos: Tensor, paintings: Tensor) -> Losses:
    """`paintings` is one for the batch, or one for each picture."""
    with torch.autocast(painted.device.type, enabled=False):
        painted = painted.float()
        return tidy(painted) | {
            "palette": palette_loss(painted, paintings, len(paintings)),
            "tone": tone_shortfall(painted, photos, TONE),
        }


class Published[Net: Generator](Method):
    """One that has no discriminator."""

    gpu_recipe, prefers_vgg19 = {}, True
    usual_recipe = {"batch": 4, "crop": 256, "short_side": 512, "learning_rate": 1e-3}

    @property
    def network(self) -> Net:
        return cast(Net, self.student.network)

    @abstractmethod
    def _losses(self, style: StyleRecipe, photos: Tensor) -> Losses: ...

    def lesson(self, style: StyleRecipe, random: np.random.Generator) -> Lesson:
        photos = self.materials.plain_photos()
        with mixed_precision(photos.device):
            return self._losses(style, photos), photos.new_zeros(())


class PublishedAnyStyle[Net: Generator](Published[Net], AnyStyleMethod):
    """A published method that learns from a collection, to take any style image."""

    def _some_paintings(self) -> Tensor:
        return self._paintings.plain(self.recipe.batch, self.recipe.crop)

    def calibrated(self, styles: list[Style], student: Student) -> list[Style]:
        """Its features have no one range, so it is left to run in bf16."""
        return styles
