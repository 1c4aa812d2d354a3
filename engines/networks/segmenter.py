"""Finding people: Google's selfie segmenter, a small MobileNetV3 with a gated decoder."""

from collections.abc import Callable
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.numpy import load_file
from torch import Tensor, nn

WEIGHTS = Path(__file__).with_name("segmenter.safetensors")
SIDE = 256  # of the stretched pictures that it was trained on


def _pointwise(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 1)


def _padded(x: Tensor, layer: nn.Conv2d) -> Tensor:
    """As TensorFlow pads: the odd pixel goes after."""
    spare = layer.kernel_size[0] - layer.stride[0]
    return layer(F.pad(x, [spare // 2, spare - spare // 2] * 2))


class _Gate(nn.Module):
    def __init__(self, width: int, narrow: int) -> None:
        super().__init__()
        self.squeeze, self.excite = _pointwise(width, narrow), _pointwise(narrow, width)

    def forward(self, x: Tensor) -> Tensor:
        return self.excite(self.squeeze(x.mean((2, 3), keepdim=True)).relu()).sigmoid()


class _Block(nn.Module):
    def __init__(
        self, inputs: int, wide: int, kernel: int, stride: int, gate: int, outputs: int
    ) -> None:
        super().__init__()
        self.expand = _pointwise(inputs, wide)
        self.filter = nn.Conv2d(wide, wide, kernel, stride, groups=wide)
        self.gate = _Gate(wide, gate) if gate else None
        self.project = _pointwise(wide, outputs)
        self._activate: Callable[[Tensor], Tensor] = F.relu if kernel == 3 else F.hardswish
        self._residual = stride == 1

    def forward(self, x: Tensor) -> Tensor:
        wide = self._activate(_padded(self._activate(self.expand(x)), self.filter))
        result = self.project(wide * self.gate(wide) if self.gate else wide)
        return x + result if self._residual else result


class _Rise(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.narrow, self.gate = _pointwise(inputs, width), _Gate(width, width)
        self.mix = _pointwise(width, width)
        self.filter = nn.Conv2d(width, width, 3, padding=1, groups=width)

    def forward(self, coarse: Tensor, skip: Tensor) -> Tensor:
        # Narrowing before enlarging gives the same, for a fraction of the work.
        risen = F.interpolate(self.narrow(coarse), scale_factor=2.0, mode="bilinear")
        mixed = self.mix(skip * self.gate(skip + risen) + risen).relu()
        return mixed + self.filter(mixed).relu()


class Segmenter(nn.Module):
    """From RGB in 0..1, with sides that are multiples of 16, to the chance of a person."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv2d(3, 16, 3, 2)
        self.quarter = _Block(16, 16, 3, 2, 8, 16)
        self.eighth = nn.Sequential(_Block(16, 72, 3, 2, 0, 24), _Block(24, 88, 3, 1, 0, 24))
        self.sixteenth = nn.Sequential(
            _Block(24, 96, 5, 2, 24, 32),
            *(_Block(32, wide, 5, 1, wide // 4, 32) for wide in (128, 128, 96, 96)),
        )
        self.neck, self.neck_gate = _pointwise(32, 128), _pointwise(32, 128)
        self.rises = nn.ModuleList([_Rise(128, 24), _Rise(24, 16), _Rise(16, 16)])
        self.head = nn.ConvTranspose2d(16, 1, 2, 2)

    def forward(self, rgb: Tensor) -> Tensor:
        return self.head(self.features(rgb)).sigmoid()

    def features(self, rgb: Tensor) -> Tensor:
        half = F.hardswish(_padded(rgb, self.stem))
        quarter = self.quarter(half)
        eighth = self.eighth(quarter)
        x = self.sixteenth(eighth)
        x = self.neck(x).relu() * self.neck_gate(x.mean((2, 3), keepdim=True)).sigmoid()
        for rise, skip in zip(self.rises, (eighth, quarter, half), strict=True):
            x = rise(x, skip)
        return x


def load_segmenter() -> Segmenter:
    """The segmenter with its shipped weights, ready for inference."""
    segmenter = Segmenter()
    segmenter.load_state_dict({name: torch.tensor(w) for name, w in load_file(WEIGHTS).items()})
    return segmenter.eval().requires_grad_(False)
