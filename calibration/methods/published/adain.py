"""AdaIN as published: the decoder must give back the restyled features, and the statistics."""

from torch import Tensor

from calibration.losses.objective import Losses
from calibration.losses.perceptual import feature_loss, statistics_loss
from calibration.methods.published.base import COLOURED, SMALL, PublishedAnyStyle, coloured
from calibration.recipe import StyleRecipe
from engines.networks.published.transforms import with_statistics
from engines.networks.published.vgg_adain import VggAdain


class PaperAdain(PublishedAnyStyle[VggAdain]):
    """Trains only the decoder, on the content and style losses."""

    family, architecture = "adain", "vgg-adain"
    weights = {"content": 1.0, "style": 3.0} | COLOURED | {"palette": 12.0}
    network_settings = {"vgg19": False}
    small_recipe = SMALL | {"crop": 80, "learning_rate": 1.2e-3, "network": {"thinning": 2}}

    def _losses(self, style: StyleRecipe, photos: Tensor) -> Losses:
        vgg = self.network.vgg
        theirs = vgg(paintings := self._some_paintings())
        wanted = with_statistics(vgg(photos)[-1], theirs[-1])
        ours = vgg(painted := self.network.decoder(wanted))
        content = feature_loss(ours[-1], wanted)
        return coloured(painted, photos, paintings) | {
            "content": content,
            "style": statistics_loss(ours, theirs),
        }
