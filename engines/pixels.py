"""Pixel adapters: between a frame's planes and the frame graph's float luma and chroma."""

from collections.abc import Sequence
from typing import Protocol

import torch
from torch import Tensor

from engines.layout import Pixels


def recolour(picture: Tensor, affine: Tensor) -> Tensor:
    """Apply a 3×4 affine map to each pixel of a 1×3×H×W picture."""
    return (affine[:, :3] @ picture.flatten(2) + affine[:, 3:]).view_as(picture)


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
        rgb = planes[0].float().permute(0, 3, 1, 2) / 255
        return list(recolour(rgb, matrices[0]).split(1, 1))

    def join(self, yuv: Sequence[Tensor], matrices: Tensor) -> list[Tensor]:
        rgb = recolour(torch.cat(list(yuv), 1), matrices[1] * 255)
        return [_to_bytes(rgb.permute(0, 2, 3, 1))]


ADAPTERS: dict[Pixels, Adapter] = {"yuv420": Yuv420(), "rgb": Rgb(), "deep": Deep()}
