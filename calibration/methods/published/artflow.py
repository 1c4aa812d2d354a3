"""ArtFlow learns from AdaIN's losses. It needs none for reconstruction, which is exact."""

from torch import Tensor

from calibration.data.crops import noise_for
from calibration.losses.objective import Losses
from calibration.losses.perceptual import feature_loss, statistics_loss
from calibration.methods.published.base import COLOURED, SMALL, PublishedAnyStyle, coloured
from calibration.recipe import StyleRecipe
from engines.networks.published import artflow
from engines.networks.published.transforms import standardised

LAYERS = ("relu1_1", "relu2_1", "relu3_1", "relu4_1")


class ArtFlow(PublishedAnyStyle[artflow.ArtFlow]):
    """Trains the flow, with VGG as the loss network."""

    family = architecture = "artflow"
    weights = {"content": 0.1, "style": 12.0} | COLOURED
    small_recipe = SMALL | {
        "crop": 96,
        "learning_rate": 4e-3,
        "network": {"width": 64, "flows": 3, "side": 256},
    }

    def _losses(self, style: StyleRecipe, photos: Tensor) -> Losses:
        paintings, vgg = self._some_paintings(), self.materials.vgg
        painted = self.network(photos, noise_for(photos), self.network.encode(paintings))[0]
        ours, source, theirs = (
            [features[layer] for layer in LAYERS]
            for features in (vgg(x, LAYERS[-1]) for x in (painted, photos, paintings))
        )
        content = feature_loss(standardised(ours[-1]), standardised(source[-1]))
        return coloured(painted, photos, paintings) | {
            "content": content,
            "style": statistics_loss(ours, theirs),
        }
