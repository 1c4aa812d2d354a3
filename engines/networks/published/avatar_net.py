"""Sheng's Avatar-Net (2018): patches are swapped once whitened, and AdaIN joins each level."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor

from engines.networks.generator import Normaliser, as_columns, deviation_and_mean
from engines.networks.published.transforms import standardised, swapped, whitened
from engines.networks.published.vgg_coders import (
    WIDTHS,
    MapHolder,
    VggDecoder,
)
from engines.networks.published.wct import coloured, colouring_of

STYLE_SHARE = 0.8


def decorated(content: Tensor, white_style: Tensor, colouring: Tensor) -> Tensor:
    """The paper's style decorator."""
    white = whitened(content)
    white = white + STYLE_SHARE * (swapped(white, white_style) - white)
    return coloured(white, colouring)


class AvatarNet(MapHolder):
    """VGG to relu4_1, the patch swap, and a decoder with AdaIN at its skip connections."""

    def __init__(self, vgg19: bool = False, thinning: int = 1, side: int = 512) -> None:
        super().__init__(vgg19, thinning, side)
        self.decoder, self._map = VggDecoder(self._depths, 4, thinning), self._map_shape(4)
        self._skips = [width // thinning for width in WIDTHS[2::-1]]
        self.norm_widths = [
            math.prod(self._map) // 2,
            WIDTHS[3] * (WIDTHS[3] + 1) // 2,
            *self._skips,
        ]

    def skip_statistics(self, levels: list[Tensor]) -> list[Tensor]:
        """Of relu3_1, relu2_1 and relu1_1. A thinned decoder takes their first channels."""
        return [
            deviation_and_mean(x[:, :n]) for x, n in zip(levels[2::-1], self._skips, strict=True)
        ]

    def decode(self, x: Tensor, statistics: Iterable[Tensor]) -> Tensor:
        for stage, pair in zip(self.decoder.stages, statistics, strict=True):
            deviation, mean = pair.reshape(len(x), 2, -1, 1, 1).unbind(1)
            x = standardised(stage(x)) * deviation + mean
        return self.decoder.head(x)

    def encode(self, paintings: Tensor) -> Tensor:
        levels = self._read(paintings)
        deepest = map(as_columns, (whitened(levels[3]), colouring_of(levels[3])))
        return torch.cat([*deepest, *self.skip_statistics(levels)], 2)

    def paint(self, rgb: Tensor, noise: Tensor, norm: Normaliser) -> Tensor:
        style = norm.numbers().view(-1, *self._map)
        x = decorated(self.vgg(rgb)[-1], style, norm.numbers().view(len(rgb), -1, WIDTHS[3]))
        return self.decode(x, [norm.numbers() for _ in self._skips])
