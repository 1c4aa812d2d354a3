"""SANet's losses: content, style, and identity when a picture is its own style image."""

import torch
import torch.nn.functional as F
from torch import Tensor

from calibration.losses.objective import Losses
from calibration.losses.perceptual import feature_loss, mean_of, statistics_loss
from calibration.methods.published.base import COLOURED, SMALL, PublishedAnyStyle, coloured
from calibration.recipe import StyleRecipe
from engines.networks.published import sanet
from engines.networks.published.transforms import standardised


class SaNet(PublishedAnyStyle[sanet.SaNet]):
    """Trains the attention modules and the decoder."""

    family = architecture = "sanet"
    weights = (
        {"content": 0.5, "style": 3.0, "pixels": 15.0, "features": 0.5}
        | COLOURED
        | {"palette": 12.0}
    )
    network_settings = {"vgg19": False}
    small_recipe = SMALL | {
        "batch": 1,
        "crop": 96,
        "learning_rate": 1.5e-3,
        "network": {"thinning": 4, "side": 256},
    }

    def _losses(self, style: StyleRecipe, photos: Tensor) -> Losses:
        network, both = self.network, torch.cat([photos, self._some_paintings()])
        levels = network.vgg(both)
        source, theirs = zip(*(x.chunk(2) for x in levels), strict=True)
        painted, same = (
            network.decode(source[3:], theirs[3:]),
            network.decode(levels[3:], levels[3:]),
        )
        ours = network.vgg(painted)
        deep = (map(standardised, features[3:]) for features in (ours, source))
        return coloured(painted, *both.chunk(2)) | {
            "content": mean_of(map(feature_loss, *deep)),
            "style": statistics_loss(ours, theirs),
            "pixels": F.mse_loss(same, both),
            "features": mean_of(map(feature_loss, network.vgg(same), levels)),
        }
