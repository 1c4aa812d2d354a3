"""Pixel adapters: between a frame's planes and the frame graph's float luma and chroma."""

from collections.abc import Sequence
from typing import Protocol

import torch
from torch import Tensor

from engines.layout import Pixels


def recolour(planes: Sequence[Tensor], affine: Tensor) -> list[Tensor]:
    """Apply a 3×4 affine map to each pixel. Unlike a matrix product, it fuses with other steps."""
    first, second, third = planes
    return [a * first + b * second + c * third + d for a, b, c, d in affine]


def _to_bytes(levels: Tensor) -> Tensor:
    return levels.clamp(0, 255).round().to(torch.uint8)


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
    def split(self, planes: Sequence[Tensor], matrices: Tensor) -> list[Tensor]:
        from_levels = torch.cat([matrices[0, :, :3] / 255, matrices[0, :, 3:]], 1)
        return recolour([plane.float() for plane in planes[0].split(1, 1)], from_levels)

    def join(self, yuv: Sequence[Tensor], matrices: Tensor) -> list[Tensor]:
        return [torch.cat([_to_bytes(plane) for plane in recolour(yuv, matrices[1] * 255)], 1)]


ADAPTERS: dict[Pixels, Adapter] = {"yuv420": Yuv420(), "rgb": Rgb(), "deep": Deep()}
