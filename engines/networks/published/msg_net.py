"""Zhang and Dana's MSG-Net (2017): a CoMatch layer tunes features with the style's Gram matrix."""

import torch
from torch import Tensor, nn

from engines.networks.generator import AnyStyleGenerator, Normaliser, as_columns, neutral_columns
from engines.networks.published.layers import Norm, conv, doubled, instance_norm, start_grey
from engines.networks.published.transforms import gram

EXPANSION = 4


class _Bottleneck(nn.Module):
    """Pre-activated. It may halve or double the picture."""

    def __init__(self, inputs: int, width: int, stride: int = 1, up: bool = False) -> None:
        super().__init__()
        self._up, self.widths, outputs = up, [inputs, width, width], EXPANSION * width
        self.narrow, self.filter = conv(inputs, width, 1), conv(width, width, 3, stride)
        self.widen = conv(width, outputs, 1)
        self.bypass = conv(inputs, outputs, 1) if stride > 1 or up else nn.Identity()
        self._stride = stride

    def forward(self, x: Tensor, norm: Norm) -> Tensor:
        inner = norm(self.narrow(norm(x).relu())).relu()
        # Not as the layer's stride: oneDNN crashes on a strided 1×1 gradient of few channels.
        bypass = self.bypass(x[..., :: self._stride, :: self._stride])
        if self._up:
            inner, bypass = doubled(inner), doubled(bypass)
        return bypass + self.widen(norm(self.filter(inner)).relu())


class MsgNet(AnyStyleGenerator):
    """One encoder reads both the frame and the style image."""

    def __init__(self, width: int = 64, blocks: int = 6, side: int = 512) -> None:
        super().__init__()
        self.settings, self.painting_side = {"width": width, "blocks": blocks, "side": side}, side
        channels = 2 * width * EXPANSION
        self.stem, self.head = conv(3, width, 7), conv(width, 3, 7)
        start_grey(self.head)
        down = [_Bottleneck(width, width // 2, 2), _Bottleneck(2 * width, 2 * width, 2)]
        up = [_Bottleneck(channels, 2 * width) for _ in range(blocks)]
        up += [
            _Bottleneck(n, w, up=True) for n, w in ((channels, width // 2), (2 * width, width // 4))
        ]
        self.down, self.up = nn.ModuleList(down), nn.ModuleList(up)
        self.match = nn.Parameter(torch.eye(channels))
        self._before = [width, *(n for block in down for n in block.widths)]
        self._after = [*(n for block in up for n in block.widths), width]
        self.norm_widths = [*self._before, channels**2 // 2, *self._after]

    def features(self, rgb: Tensor, norm: Norm) -> Tensor:
        """The same layers read the style image and the picture."""
        x = norm(self.stem(rgb)).relu()
        for block in self.down:
            x = block(x, norm)
        return x

    def encode(self, paintings: Tensor) -> Tensor:
        features = self.features(paintings, instance_norm)
        # Centred, or the layers' biases swamp what differs between style images.
        target = gram(features - features.mean((2, 3), keepdim=True))
        tuning = self.match @ target / torch.linalg.matrix_norm(target, keepdim=True)
        before, after = (neutral_columns(sum(n), paintings) for n in (self._before, self._after))
        return torch.cat([before, as_columns(tuning), after], 2)

    def paint(self, rgb: Tensor, noise: Tensor, norm: Normaliser) -> Tensor:
        x = self.features(rgb, norm)
        tuning = norm.numbers().view(-1, *self.match.shape).to(x.dtype)
        x = (x.flatten(2).transpose(1, 2) @ tuning).transpose(1, 2).reshape(x.shape)
        for block in self.up:
            x = block(x, norm)
        return self.head(norm(x).relu())
