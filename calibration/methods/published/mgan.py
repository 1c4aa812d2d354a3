"""MGAN at the paper's architecture: a decoder of VGG's relu4_1, and one Markovian discriminator."""

import numpy as np
import torch.nn.functional as F

from calibration.data.crops import painting_crops
from calibration.losses.discriminators import MarkovianDiscriminator
from calibration.losses.objective import Lesson
from calibration.losses.perceptual import feature_loss
from calibration.methods.method import Materials, Method
from calibration.methods.published.base import COLOURED, coloured
from calibration.recipe import StyleRecipe

CONTENT_LAYER = "relu4_1"


class PaperMgan(Method):
    """One style to a network."""

    family, architecture, several_styles = "mgan", "mgan", False
    weights = {"marks": 0.5, "content": 0.7, "pixels": 0.3} | COLOURED
    network_settings, prefers_vgg19 = {"vgg19": False}, True
    usual_recipe = {"batch": 4, "crop": 128}
    small_recipe = {"network": {"width": 24}, "batch": 3, "crop": 96, "short_side": 256}

    def __init__(self, materials: Materials) -> None:
        super().__init__(materials)
        self._painting = materials.painting(self.recipe.styles[0])
        self._layer = self.recipe.critic.get("layer", "relu3_1")
        sample = materials.vgg(self._painting, self._layer)[self._layer]
        self._critic = MarkovianDiscriminator(sample, self.recipe.critic.get("patch", 8))
        self.objectives["marks"] = self._critic

    def lesson(self, style: StyleRecipe, random: np.random.Generator) -> Lesson:
        batch, vgg, layer = self.materials.batch(), self.materials.vgg, self._layer
        painted = self.student.painter(style.name)(batch.photos, batch.noise)
        real = painting_crops(self._painting, len(painted), self.recipe.crop, style.tilt)
        ours, source = vgg(painted, max(layer, CONTENT_LAYER)), vgg(batch.photos, CONTENT_LAYER)
        return coloured(painted, batch.photos, self._painting) | {
            "marks": self._critic.painter_loss(ours[layer]),
            "content": feature_loss(ours[CONTENT_LAYER], source[CONTENT_LAYER]),
            "pixels": F.l1_loss(F.avg_pool2d(painted, 8), F.avg_pool2d(batch.photos, 8)),
        }, self._critic.own_loss(vgg(real, layer)[layer], ours[layer])
