"""Li's whitening and colouring transform (2017), at each level of VGG from the deepest."""

import torch
from torch import Tensor, nn

from engines.networks.generator import AnyStyleGenerator, Normaliser, as_columns
from engines.networks.published.transforms import mean_and_root, mixed, whitened
from engines.networks.published.vgg_coders import VGG16, VGG19, WIDTHS, VggDecoder, VggEncoder

STYLE_SHARE = 0.6  # the paper's alpha


def colouring_of(features: Tensor) -> Tensor:
    """The root of the covariance, with the mean as one more row."""
    mean, root = mean_and_root(features, 0.5)
    return torch.cat([root, mean.flatten(1)[:, None]], 1)


def coloured(white: Tensor, colouring: Tensor) -> Tensor:
    """Colour whitened features. `colouring` is [N, C + 1, C]: a matrix, and then the mean."""
    return mixed(white, colouring[:, :-1]) + colouring[:, -1, :, None, None]


def recoloured(features: Tensor, colouring: Tensor) -> Tensor:
    """Whiten features [N, C, H, W], and colour them as `coloured` does."""
    return coloured(whitened(features), colouring)


class Wct(AnyStyleGenerator):
    """VGG, and a decoder for each of its `levels`."""

    def __init__(
        self, vgg19: bool = False, thinning: int = 1, levels: int = 5, side: int = 512
    ) -> None:
        super().__init__()
        self.settings = {"vgg19": vgg19, "thinning": thinning, "levels": levels, "side": side}
        depths, self.painting_side = VGG19 if vgg19 else VGG16, side
        self.vgg = VggEncoder(depths, levels)
        self.decoders = nn.ModuleList(VggDecoder(depths, n + 1, thinning) for n in range(levels))
        self.norm_widths = [n * (n + 1) // 2 for n in WIDTHS[:levels][::-1]]

    def encode(self, paintings: Tensor) -> Tensor:
        return torch.cat([as_columns(colouring_of(x)) for x in self.vgg(paintings)[::-1]], 2)

    def paint(self, rgb: Tensor, noise: Tensor, norm: Normaliser) -> Tensor:
        for level in range(len(self.decoders), 0, -1):
            x = self.vgg(rgb, level)[-1]
            styled = recoloured(x, norm.numbers().view(len(x), -1, x.shape[1]))
            rgb = self.decoders[level - 1](x + STYLE_SHARE * (styled - x), rgb.shape[2:]).clamp(
                0, 1
            )
        return rgb
