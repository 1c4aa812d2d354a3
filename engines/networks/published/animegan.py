"""The generator of Chen and Liu's AnimeGANv2 (2020). It normalises all channels together."""

import torch.nn.functional as F
from torch import Tensor, nn

from engines.networks.generator import Generator, Normaliser
from engines.networks.published.layers import conv, widths_of


def _leaky(layer: nn.Module, x: Tensor, norm: Normaliser) -> Tensor:
    if layer.stride == (2, 2):  # padded as in TensorFlow, where it was trained
        x = F.pad(x, [0, 1, 0, 1], "reflect")
    return F.leaky_relu(norm(layer(x), pooled=True), 0.2)


class _Inverted(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        wide = 2 * inputs
        self.expand, self.filter = conv(inputs, wide, 1), conv(wide, wide, groups=wide)
        self.project, self._residual = conv(wide, outputs, 1), inputs == outputs

    def forward(self, x: Tensor, norm: Normaliser) -> Tensor:
        wide = _leaky(self.filter, _leaky(self.expand, x, norm), norm)
        result = norm(self.project(wide), pooled=True)
        return x + result if self._residual else result


class AnimeGan(Generator):
    """An encoder, four inverted residual blocks and a decoder."""

    def __init__(self) -> None:
        super().__init__()
        self.settings = {}
        down = [conv(3, 32, 7), nn.Conv2d(32, 64, 3, 2), conv(64, 64), nn.Conv2d(64, 128, 3, 2)]
        down += [conv(128, 128), conv(128, 128)]
        body = [_Inverted(inputs, 256) for inputs in (128, 256, 256, 256)]
        stages: tuple[list[nn.Module], ...] = (
            [*down, *body, conv(256, 128)],
            [conv(128, 128), conv(128, 128)],
            [conv(128, 64), conv(64, 64), conv(64, 32, 7)],
        )
        self.stages, self.head = nn.ModuleList(map(nn.ModuleList, stages)), conv(32, 3, 1)
        self.norm_widths = widths_of(self.stages)

    def paint(self, rgb: Tensor, noise: Tensor, norm: Normaliser) -> Tensor:
        x = rgb * 2 - 1
        for number, stage in enumerate(self.stages):
            if number:
                x = F.interpolate(x, scale_factor=2.0, mode="bilinear", align_corners=True)
            for layer in stage.children():
                x = layer(x, norm) if isinstance(layer, _Inverted) else _leaky(layer, x, norm)
        return self.head(x).tanh() / 2 + 0.5
