"""StyleBank learns with each style's bank, and as an autoencoder with none."""

import torch.nn.functional as F
from torch import Tensor

from calibration.data.crops import noise_for
from calibration.losses.objective import Losses
from calibration.methods.method import Student
from calibration.methods.published.base import SMALL
from calibration.methods.published.gram import GramMethod
from calibration.recipe import StyleRecipe
from engines.networks.published import stylebank


class StyleBank(GramMethod[stylebank.StyleBank]):
    """Gram losses for each bank, and an identity loss for the autoencoder."""

    family = architecture = "stylebank"
    weights = GramMethod.weights | {"identity": 10.0}
    small_recipe, content_layer = SMALL | {"network": {"width": 16}}, "relu4_2"
    style_layers = ("relu1_2", "relu2_2", "relu3_2", "relu4_2")

    def vector(self, student: Student, style: StyleRecipe) -> Tensor:
        """Only the bank is the style's own."""
        own, bank = super().vector(student, style), self.network.bank
        vector = self.network.neutral_style().to(own)
        vector[:, bank] = own[:, bank]
        return vector

    def _losses(self, style: StyleRecipe, photos: Tensor) -> Losses:
        one, no_bank = photos[:1], self.network.neutral_style().to(photos)[None]
        identity = F.mse_loss(self.network(one, noise_for(one), no_bank)[0], one)
        return super()._losses(style, photos) | {"identity": identity}
