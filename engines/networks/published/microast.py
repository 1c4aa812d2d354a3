"""Wang's MicroAST (2023): two micro encoders, and a decoder that the style image modulates."""

import torch
from torch import Tensor, nn

from engines.networks.generator import AnyStyleGenerator, Normaliser, deviation_and_mean
from engines.networks.published.layers import conv, doubled

WIDTH = 64


def _pair() -> nn.Sequential:
    return nn.Sequential(conv(WIDTH, WIDTH), nn.ReLU(), conv(WIDTH, WIDTH))


def _separable(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    spatial = conv(inputs, outputs, 3, stride, groups=min(inputs, outputs))
    return nn.Sequential(spatial, nn.ReLU(), conv(outputs, outputs, 1), nn.ReLU())


class _Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        halvings = _separable(16, 32, 2), _separable(32, WIDTH, 2)
        self.down = nn.Sequential(conv(3, 16, 9), nn.ReLU(), *halvings)
        self.first, self.second = _pair(), _pair()

    def forward(self, rgb: Tensor) -> tuple[Tensor, Tensor]:
        x = self.down(rgb)
        x = x + self.first(x)
        return x, x + self.second(x)


class MicroAst(AnyStyleGenerator):
    """Its style vector holds the feature statistics and the filter modulations."""

    norm_widths = (WIDTH,) * 4

    def __init__(self) -> None:
        super().__init__()
        self.settings = {}
        self.content, self.style = _Encoder(), _Encoder()
        # A gain and a bypass from the style's first level, then from its second.
        self.modulators = nn.ModuleList(conv(WIDTH, WIDTH, groups=WIDTH) for _ in range(4))
        self.blocks = nn.ModuleList([_pair(), _pair()])
        self.up = nn.ModuleList([_separable(WIDTH, 32), _separable(32, 16)])
        self.head = conv(16, 3, 9)

    def encode(self, paintings: Tensor) -> Tensor:
        levels, parts = self.style(paintings), []
        for number in (1, 0):
            modulators = self.modulators[2 * number], self.modulators[2 * number + 1]
            signals = torch.stack([layer(levels[number]).mean((2, 3)) for layer in modulators], 1)
            parts += [deviation_and_mean(levels[number]), signals]
        return torch.cat(parts, 2)

    def paint(self, rgb: Tensor, noise: Tensor, norm: Normaliser) -> Tensor:
        x = self.content(rgb)[1]
        for block in self.blocks:
            first, _, second = block.children()
            x = norm(x, unbiased=True)
            gain, bypass = norm.gain_and_bias(x.dtype)
            inner = (gain * first(x) + bypass * x).relu()
            x = x + gain * second(inner) + bypass * inner
        for layer in self.up:
            x = layer(doubled(x, "bilinear"))
        return self.head(x)
