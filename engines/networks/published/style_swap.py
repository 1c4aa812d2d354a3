"""Chen and Schmidt's Style Swap (2016): patches of relu3_1 are swapped, and then inverted."""

import math

from torch import Tensor, nn

from engines.networks.generator import Normaliser, as_columns
from engines.networks.published.layers import conv, start_grey
from engines.networks.published.transforms import swapped
from engines.networks.published.vgg_coders import WIDTHS, MapHolder


def _layer(inputs: int, outputs: int) -> list[nn.Module]:
    return [conv(inputs, outputs), nn.GroupNorm(outputs, outputs), nn.ReLU()]


class StyleSwap(MapHolder):
    """VGG to relu3_1, the patch swap, and the inverse network."""

    levels = 3

    def __init__(self, vgg19: bool = False, thinning: int = 1, side: int = 512) -> None:
        super().__init__(vgg19, thinning, side)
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
        self._map = self._map_shape(3)
        self.norm_widths = (math.prod(self._map) // 2,)

    def encode(self, paintings: Tensor) -> Tensor:
        return as_columns(self._read(paintings)[-1])

    def paint(self, rgb: Tensor, noise: Tensor, norm: Normaliser) -> Tensor:
        content = self.vgg(rgb)[-1]
        return self.inverse(swapped(content, norm.numbers().view(-1, *self._map).to(content.dtype)))
