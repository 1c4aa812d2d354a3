"""Park and Lee's SANet (2019): each place attends to the style image, at relu4_1 and relu5_1."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from engines.networks.generator import Normaliser, as_columns
from engines.networks.published.layers import conv
from engines.networks.published.transforms import standardised
from engines.networks.published.vgg_coders import (
    WIDTHS,
    MapHolder,
    VggDecoder,
)

WIDTH = WIDTHS[3]


class Attention(nn.Module):
    """Style attention: each place of the content takes in the style features most like it."""

    def __init__(self, channels: int, inner: int) -> None:
        super().__init__()
        self.query, self.key, self.value = (conv(channels, inner, 1) for _ in range(3))
        self.out = conv(inner, channels, 1)
        for layer in self.value, self.out:  # the style image must be heard beside the picture
            nn.init.kaiming_normal_(layer.weight)

    def forward(self, content: Tensor, style: Tensor) -> Tensor:
        queries = self.query(standardised(content).to(content.dtype)).flatten(2).transpose(1, 2)
        keys = self.key(standardised(style).to(style.dtype)).flatten(2)
        scale = int(keys.shape[1]) ** -0.5  # or the softmax is saturated from the start
        found = (queries * scale @ keys).softmax(2) @ self.value(style).flatten(2).transpose(1, 2)
        return content + self.out(
            found.transpose(1, 2).reshape(len(content), -1, *content.shape[2:])
        )


class SaNet(MapHolder):
    """VGG, two attention modules whose results are merged, and a decoder."""

    levels = 5

    def __init__(self, vgg19: bool = False, thinning: int = 1, side: int = 512) -> None:
        super().__init__(vgg19, thinning, side)
        self.decoder = VggDecoder(self._depths, 4, thinning)
        self.attentions = nn.ModuleList(Attention(WIDTH, WIDTH // thinning) for _ in range(2))
        self.merge = conv(WIDTH, WIDTH, groups=thinning**2)
        self._maps = [self._map_shape(level) for level in (4, 5)]
        self.norm_widths = [math.prod(shape) // 2 for shape in self._maps]

    def decode(self, contents: Sequence[Tensor], styles: Sequence[Tensor]) -> Tensor:
        """From relu4_1 and relu5_1 of each."""
        parts = zip(self.attentions, contents, styles, strict=True)
        fine, coarse = (attend(content, style) for attend, content, style in parts)
        return self.decoder(self.merge(fine + F.interpolate(coarse, fine.shape[2:])))

    def encode(self, paintings: Tensor) -> Tensor:
        levels = self._read(paintings)
        return torch.cat([as_columns(x) for x in levels[3:]], 2)

    def paint(self, rgb: Tensor, noise: Tensor, norm: Normaliser) -> Tensor:
        styles = [norm.numbers().view(-1, *shape).to(rgb.dtype) for shape in self._maps]
        return self.decode(self.vgg(rgb)[3:], styles)
