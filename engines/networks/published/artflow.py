"""An's ArtFlow (2021): AdaIN between a reversible flow and its exact inverse."""

from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from engines.networks.generator import AnyStyleGenerator, Normaliser, deviation_and_mean
from engines.networks.published.layers import conv

BLOCKS = 2


class _Flow(nn.Module):
    """An activation norm, an invertible 1×1 convolution and an additive coupling."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.log_gain, self.bias = (nn.Parameter(torch.zeros(channels, 1, 1)) for _ in range(2))
        # Three-dimensional, which keeps it from weight decay and from orthogonalised steps.
        self.mix = nn.Parameter(nn.init.orthogonal_(torch.empty(channels, channels, 1)))
        self.shift = nn.Sequential(
            conv(channels // 2, width),
            nn.ReLU(),
            conv(width, width, 1),
            nn.ReLU(),
            last := conv(width, channels // 2),
        )
        for parameter in last.parameters():
            nn.init.zeros_(parameter)
        self.unmix = nn.Buffer(self._inverse().detach(), persistent=False)

    def _inverse(self) -> Tensor:
        return torch.linalg.inv(self.mix[..., 0].float())

    def train(self, mode: bool = True) -> Self:
        """Inference uses a kept inverse, because ONNX cannot find one."""
        self.unmix.copy_(self._inverse().detach())
        return super().train(mode)

    def _mixed(self, x: Tensor, matrix: Tensor) -> Tensor:
        # Not in half precision, whose errors would add up over the flows.
        with torch.autocast(x.device.type, enabled=False):
            return (matrix.float() @ x.float().flatten(2)).view(x.shape)

    def _shifted(self, x: Tensor, sign: int) -> Tensor:
        kept, moved = x.chunk(2, 1)
        return torch.cat([kept, moved + sign * self.shift(kept.to(self.bias.dtype))], 1)

    def forward(self, x: Tensor) -> Tensor:
        return self._shifted(self._mixed(x * self.log_gain.exp() + self.bias, self.mix[..., 0]), 1)

    def reverse(self, x: Tensor) -> Tensor:
        unmix = self._inverse() if self.training else self.unmix
        return (self._mixed(self._shifted(x, -1), unmix) - self.bias) / self.log_gain.exp()


class ArtFlow(AnyStyleGenerator):
    """Each of its blocks has `flows` reversible layers, with `width` hidden channels."""

    norm_widths = (3 * 4**BLOCKS,)

    def __init__(self, width: int = 512, flows: int = 8, side: int = 512) -> None:
        super().__init__()
        self.settings, self.painting_side = {"width": width, "flows": flows, "side": side}, side
        self._blocks = [[_Flow(12 * 4**n, width) for _ in range(flows)] for n in range(BLOCKS)]
        self.flows = nn.ModuleList(flow for block in self._blocks for flow in block)

    def project(self, rgb: Tensor) -> Tensor:
        x = rgb * 4 - 2
        for block in self._blocks:
            x = F.pixel_unshuffle(x, 2)
            for flow in block:
                x = flow(x)
        return x

    def revert(self, x: Tensor) -> Tensor:
        for block in self._blocks[::-1]:
            for flow in block[::-1]:
                x = flow.reverse(x)
            x = F.pixel_shuffle(x, 2)
        return x / 4 + 0.5

    def encode(self, paintings: Tensor) -> Tensor:
        rows, columns = (side - side % 2**BLOCKS for side in paintings.shape[2:])
        return deviation_and_mean(self.project(paintings[..., :rows, :columns]))

    def paint(self, rgb: Tensor, noise: Tensor, norm: Normaliser) -> Tensor:
        return self.revert(norm(self.project(rgb), unbiased=True))
