"""Ulyanov's Texture Network (2016): noise and the picture enter at six scales, coarsest first."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from engines.networks.generator import Generator, Normaliser
from engines.networks.published.layers import BatchNorms, Norm, conv, start_grey

NOISE_CHANNELS = 2


class _Block(nn.ModuleList):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__([conv(inputs, width), conv(width, width), conv(width, width, 1)])

    def forward(self, x: Tensor, norm: Norm) -> Tensor:
        for layer in self:
            x = F.leaky_relu(norm(layer(x)))
        return x


class TextureNet(Generator):
    """Each of its `scales` adds `width` channels to those of the coarser ones."""

    def __init__(self, width: int = 8, scales: int = 6, batch_norm: bool = False) -> None:
        super().__init__()
        self.settings = {"width": width, "scales": scales, "batch_norm": batch_norm}
        joined = range(2 * width, (scales + 1) * width, width)
        self.entries = nn.ModuleList(_Block(3 + NOISE_CHANNELS, width) for _ in range(scales))
        self.joins = nn.ModuleList(_Block(n, n) for n in joined)
        self.head = conv(scales * width, 3, 1)
        start_grey(self.head)
        widths = [width] * 3 + [w for n in joined for w in (*[width] * 3, *[n] * 4)]
        self.norms = BatchNorms(widths) if batch_norm else None
        self.norm_widths = [3] if batch_norm else [*widths, 3]

    def paint(self, rgb: Tensor, noise: Tensor, norm: Normaliser) -> Tensor:
        normalise = norm if self.norms is None else self.norms.in_turn()
        pyramid = [rgb]
        for _ in self.joins:
            pyramid.append(F.avg_pool2d(pyramid[-1], 2))

        def entering(entry: nn.Module) -> Tensor:
            level = pyramid.pop()
            resized = F.interpolate(noise[:, :NOISE_CHANNELS], level.shape[2:])
            return entry(torch.cat([level, resized], 1), normalise)

        first, *finer = self.entries
        x = entering(first)
        for entry, join in zip(finer, self.joins, strict=True):
            new = entering(entry)
            x = join(normalise(torch.cat([F.interpolate(x, new.shape[2:]), new], 1)), normalise)
        return norm.rescale(self.head(x))
