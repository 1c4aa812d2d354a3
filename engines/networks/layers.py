"""Parts that the published generators share."""

from collections.abc import Iterable

import torch.nn.functional as F
from torch import Tensor, nn

from engines.networks.generator import Normaliser


def conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1, groups: int = 1) -> nn.Conv2d:
    """Padded by reflection."""
    mode = "reflect" if kernel > 1 else "zeros"
    return nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, 1, groups, True, mode)  # type: ignore[arg-type]


def doubled(x: Tensor, mode: str = "nearest") -> Tensor:
    return F.interpolate(x, scale_factor=2.0, mode=mode)


def widths_of(*parts: nn.Module) -> list[int]:
    """Of every convolution in them, in order."""
    layers = (layer for part in parts for layer in part.modules())
    return [x.out_channels for x in layers if isinstance(x, nn.Conv2d | nn.ConvTranspose2d)]


def rectified(layers: Iterable[nn.Module], x: Tensor, norm: Normaliser) -> Tensor:
    for layer in layers:
        x = norm(layer(x)).relu()
    return x


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = conv(width, width), conv(width, width)

    def forward(self, x: Tensor, norm: Normaliser) -> Tensor:
        return x + norm(self.second(norm(self.first(x)).relu()))
