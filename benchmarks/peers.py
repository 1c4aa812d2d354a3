"""The peers' networks, layer for layer. Their weights are random, which does not change timings."""

import torch
from torch import Tensor, nn


def _conv(inputs: int, outputs: int, kernel: int, stride: int = 1, groups: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, 1, groups, True, "reflect")


def _rectified(*layers: nn.Module) -> nn.Sequential:
    return nn.Sequential(*(part for layer in layers for part in (layer, nn.ReLU())))


class _Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class _Modulated(nn.Module):
    """A block of MicroAST's decoder, with the style already reduced to its vectors."""

    def __init__(self) -> None:
        super().__init__()
        self.restyle = nn.InstanceNorm2d(64, affine=True)
        self.first, self.second = _conv(64, 64, 3), _conv(64, 64, 3)
        self.gain, self.bypass = (nn.Parameter(torch.rand(64, 1, 1)) for _ in range(2))

    def forward(self, x: Tensor) -> Tensor:
        x = self.restyle(x)
        inner = (self.gain * self.first(x) + self.bypass * x).relu()
        return x + self.gain * self.second(inner) + self.bypass * inner


def microast() -> nn.Module:
    """Wang et al., "MicroAST" (2023): the content encoder and the decoder."""
    return nn.Sequential(
        _rectified(
            _conv(3, 16, 9),
            _conv(16, 32, 3, stride=2, groups=16),
            _conv(32, 32, 1),
            _conv(32, 64, 3, stride=2, groups=32),
            _conv(64, 64, 1),
        ),
        *(_Residual(_rectified(_conv(64, 64, 3)), _conv(64, 64, 3)) for _ in range(2)),
        _Modulated(),
        _Modulated(),
        nn.Upsample(scale_factor=2, mode="bilinear"),
        _rectified(_conv(64, 32, 3, groups=32), _conv(32, 32, 1)),
        nn.Upsample(scale_factor=2, mode="bilinear"),
        _rectified(_conv(32, 16, 3, groups=16), _conv(16, 16, 1)),
        _conv(16, 3, 9),
    )


def johnson() -> nn.Module:
    """Johnson et al. (2016), with instance norm and upsampling as in PyTorch's example."""

    def normed(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Module:
        norm = nn.InstanceNorm2d(outputs, affine=True)
        return nn.Sequential(_conv(inputs, outputs, kernel, stride), norm)

    return nn.Sequential(
        _rectified(normed(3, 32, 9), normed(32, 64, stride=2), normed(64, 128, stride=2)),
        *(_Residual(_rectified(normed(128, 128)), normed(128, 128)) for _ in range(5)),
        nn.Upsample(scale_factor=2),
        _rectified(normed(128, 64)),
        nn.Upsample(scale_factor=2),
        _rectified(normed(64, 32)),
        _conv(32, 3, 9),
    )


def fast_neural_style_weights() -> dict[str, Tensor]:
    """Johnson's network under the keys of PyTorch's example."""
    blocks = [(f"res{n}.conv{k}", f"res{n}.in{k}") for n in range(1, 6) for k in (1, 2)]
    layers = [*((f"conv{n}", f"in{n}") for n in (1, 2, 3)), *blocks]
    layers += [("deconv1", "in4"), ("deconv2", "in5")]
    names = [
        *(name for conv, norm in layers for name in (f"{conv}.conv2d", norm)),
        "deconv3.conv2d",
    ]
    keys = [f"{name}.{kind}" for name in names for kind in ("weight", "bias")]
    weights = dict(zip(keys, johnson().state_dict().values(), strict=True))
    weights["deconv3.conv2d.weight"] *= 40  # its pixels run to 255
    weights["deconv3.conv2d.bias"] += 128
    return weights
