"""The methods that only match a style image's Gram matrices: Johnson, Texture Networks and CIN."""

from torch import Tensor

from calibration.data.crops import noise_for
from calibration.losses.objective import Features, Losses
from calibration.losses.perceptual import feature_loss, mean_of
from calibration.methods.method import Materials
from calibration.methods.published.base import COLOURED, SMALL, Published, coloured
from calibration.recipe import StyleRecipe
from engines.networks.generator import Generator
from engines.networks.published.transforms import gram


class GramMethod[Net: Generator](Published[Net]):
    """A content loss at one VGG layer, and a Gram style loss at several."""

    weights = {"content": 0.6, "style": 4.0} | COLOURED
    small_recipe = SMALL | {"network": {"width": 16, "blocks": 3}}
    prefers_vgg19 = False
    content_layer = "relu3_3"
    style_layers: tuple[str, ...] = ("relu1_2", "relu2_2", "relu3_3", "relu4_3")

    def __init__(self, materials: Materials) -> None:
        super().__init__(materials)
        self._last = max(self.content_layer, *self.style_layers)
        self._paintings = {style.name: materials.painting(style) for style in self.recipe.styles}
        self._targets = {
            name: self._grams(materials.vgg(painting, self._last))
            for name, painting in self._paintings.items()
        }

    def _coloured(self, painted: Tensor, photos: Tensor, style: StyleRecipe) -> Losses:
        return coloured(painted, photos, self._paintings[style.name])

    def _grams(self, features: Features) -> list[Tensor]:
        return [gram(features[layer]) for layer in self.style_layers]

    def _judged(self, ours: Features, photos: Tensor, style: StyleRecipe) -> Losses:
        source = self.materials.vgg(photos, self.content_layer)[self.content_layer]
        return {
            "content": feature_loss(ours[self.content_layer], source),
            "style": mean_of(map(feature_loss, self._grams(ours), self._targets[style.name])),
        }

    def _painted(self, style: StyleRecipe, photos: Tensor) -> Tensor:
        vectors = self.vector(self.student, style).expand(len(photos), -1, -1)
        return self.network(photos, noise_for(photos), vectors)[0]

    def _losses(self, style: StyleRecipe, photos: Tensor) -> Losses:
        painted = self._painted(style, photos)
        return self._judged(
            self.materials.vgg(painted, self._last), photos, style
        ) | self._coloured(painted, photos, style)


class Johnson(GramMethod[Generator]):
    """Johnson, Alahi and Fei-Fei (2016): a network for each style."""

    family, architecture, several_styles = "johnson", "johnson-2016", False


class TextureNet(GramMethod[Generator]):
    """Ulyanov and others (2016): a multi-scale network for each style."""

    family, architecture, several_styles = "texture-net", "texture-net", False
    small_recipe, prefers_vgg19 = SMALL | {"network": {"scales": 4}}, True
    content_layer = "relu4_2"
    style_layers = ("relu1_1", "relu2_1", "relu3_1", "relu4_1")


class PaperCin(GramMethod[Generator]):
    """Dumoulin, Shlens and Kudlur (2017): one network, and a vector for each style."""

    family, architecture = "cin", "johnson"
