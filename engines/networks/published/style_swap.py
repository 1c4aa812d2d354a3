"""Chen and Schmidt's Style Swap (2016): patches of relu3_1 are swapped, and then inverted."""

from torch import Tensor, nn

from engines.networks.generator import AnyStyleGenerator, Normaliser, as_columns
from engines.networks.published.layers import centre_square, conv, start_grey
from engines.networks.published.transforms import swapped
from engines.networks.published.vgg_coders import VGG16, VGG19, WIDTHS, VggEncoder


def _layer(inputs: int, outputs: int) -> list[nn.Module]:
    return [conv(inputs, outputs), nn.GroupNorm(outputs, outputs), nn.ReLU()]


class StyleSwap(AnyStyleGenerator):
    def __init__(self, vgg19: bool = False, thinning: int = 1, side: int = 512) -> None:
        super().__init__()
        self.settings, self.painting_side = (
            {"vgg19": vgg19, "thinning": thinning, "side": side},
            side,
        )
        self.vgg = VggEncoder(VGG19 if vgg19 else VGG16, 3)
        narrow, wide = (width // thinning for width in WIDTHS[:2])
        self.inverse = nn.Sequential(
            *_layer(WIDTHS[2], wide),
            nn.Upsample(scale_factor=2),
            *_layer(wide, wide),
            *_layer(wide, narrow),
            nn.Upsample(scale_factor=2),
            *_layer(narrow, narrow),
            head := conv(narrow, 3),
        )
        start_grey(head)
        self._map = WIDTHS[2], -(-side // 4), -(-side // 4)
        self.norm_widths = (WIDTHS[2] * self._map[1] ** 2 // 2,)

    def encode(self, paintings: Tensor) -> Tensor:
        return as_columns(self.vgg(centre_square(paintings, self.painting_side))[-1])

    def paint(self, rgb: Tensor, grain: Tensor, norm: Normaliser) -> Tensor:
        content = self.vgg(rgb)[-1]
        return self.inverse(swapped(content, norm.numbers().view(-1, *self._map).to(content.dtype)))
