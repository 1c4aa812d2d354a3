"""Pixel adapters: between a frame's planes and the frame graph's float luma and chroma."""

from collections.abc import Sequence
from typing import Protocol

import torch
from torch import Tensor


def recolour(planes: Sequence[Tensor], affine: Tensor) -> list[Tensor]:
    """Apply a 3×4 affine map to each pixel. Unlike a matrix product, it fuses with other steps."""
    first, second, third = planes
    # In place, because a photograph's planes take longer to allocate than to fill.
    return [(a * first).addcmul_(b, second).addcmul_(c, third).add_(d) for a, b, c, d in affine]


def _to_bytes(levels: Tensor) -> Tensor:
    return levels.clamp(0, 255).round_().to(torch.uint8)


class Adapter(Protocol):
    def split(self, planes: Sequence[Tensor], matrices: Tensor) -> list[Tensor]:
        """Return Y, U and V in 0..255, each 1×1×H×W at its own size."""

    def join(self, yuv: Sequence[Tensor], matrices: Tensor) -> list[Tensor]: ...


class Yuv420:
    def split(self, planes: Sequence[Tensor], matrices: Tensor) -> list[Tensor]:
        return [plane.float() for plane in planes]

    def join(self, yuv: Sequence[Tensor], matrices: Tensor) -> list[Tensor]:
        return [_to_bytes(plane) for plane in yuv]


class Deep(Yuv420):
    def join(self, yuv: Sequence[Tensor], matrices: Tensor) -> list[Tensor]:
        return [plane.clamp(0, 256) for plane in yuv]


class Rgb:
    """Interleaved. TensorRT can do nothing with bytes but cast them."""

    def channels(self, rgb: Tensor) -> list[Tensor]:
        return list(rgb.float().permute(0, 3, 1, 2).split(1, 1))

    def packed(self, channels: Sequence[Tensor]) -> Tensor:
        return _to_bytes(torch.cat(list(channels), 1).permute(0, 2, 3, 1))

    def split(self, planes: Sequence[Tensor], matrices: Tensor) -> list[Tensor]:
        from_levels = torch.cat([matrices[0, :, :3] / 255, matrices[0, :, 3:]], 1)
        return recolour(self.channels(planes[0]), from_levels)

    def join(self, yuv: Sequence[Tensor], matrices: Tensor) -> list[Tensor]:
        return [self.packed(recolour(yuv, matrices[1] * 255))]


class PlanarRgb(Rgb):
    def channels(self, rgb: Tensor) -> list[Tensor]:
        return [plane.float() for plane in rgb.split(1, 1)]

    def packed(self, channels: Sequence[Tensor]) -> Tensor:
        return torch.cat(list(map(_to_bytes, channels)), 1)
