"""Pixel adapters: between a frame's planes and the step's float luma and chroma."""

from collections.abc import Sequence

import torch
from torch import Tensor


def recolour(planes: Sequence[Tensor], affine: Tensor) -> list[Tensor]:
    """Apply a 3×4 affine map to each pixel. Unlike a matrix product, it fuses with other steps."""
    first, second, third = planes
    # In place, because a photograph's planes take longer to allocate than to fill.
    return [(a * first).addcmul_(b, second).addcmul_(c, third).add_(d) for a, b, c, d in affine]


def rgb_of(yuv: Sequence[Tensor], matrices: Tensor) -> Tensor:
    """What a network reads: [1, 3, H, W] in 0..1, from Y, U and V of one size in 8-bit levels."""
    return torch.cat([plane.clamp(0, 1) for plane in recolour(yuv, matrices[1])], 1)


class Adapter:
    """For YUV bytes. A channel is [1, 1, H, W] at its own size, as floats in 8-bit levels."""

    brightest = 255

    def unpack(self, planes: Sequence[Tensor]) -> list[Tensor]:
        """The frame's own three channels."""
        return [plane.float() for plane in planes]

    def to_yuv(self, channels: list[Tensor], matrices: Tensor) -> list[Tensor]:
        return channels

    def from_yuv(self, yuv: list[Tensor], matrices: Tensor) -> list[Tensor]:
        """The frame's own channels, within their range."""
        return [channel.clamp(0, self.brightest) for channel in yuv]

    def pack(self, channels: Sequence[Tensor]) -> list[Tensor]:
        """The frame's planes, from channels that are within their range."""
        return [channel.round().to(torch.uint8) for channel in channels]


class Deep(Adapter):
    """For YUV 4:4:4 in floats, which holds video of more than 8 bits."""

    brightest = 256

    def pack(self, channels: Sequence[Tensor]) -> list[Tensor]:
        return list(channels)


class Rgb(Adapter):
    """For [1, H, W, 3] bytes. TensorRT can do nothing with bytes but cast them."""

    def unpack(self, planes: Sequence[Tensor]) -> list[Tensor]:
        return list(planes[0].float().permute(0, 3, 1, 2).split(1, 1))

    def to_yuv(self, channels: list[Tensor], matrices: Tensor) -> list[Tensor]:
        return recolour(channels, torch.cat([matrices[0, :, :3] / 255, matrices[0, :, 3:]], 1))

    def from_yuv(self, yuv: list[Tensor], matrices: Tensor) -> list[Tensor]:
        return [channel.clamp_(0, 255) for channel in recolour(yuv, matrices[1] * 255)]

    def pack(self, channels: Sequence[Tensor]) -> list[Tensor]:
        return super().pack([torch.cat(list(channels), 1).permute(0, 2, 3, 1)])


class PlanarRgb(Rgb):
    """For [1, 3, H, W] bytes."""

    def unpack(self, planes: Sequence[Tensor]) -> list[Tensor]:
        return Adapter.unpack(self, planes[0].split(1, 1))

    def pack(self, channels: Sequence[Tensor]) -> list[Tensor]:
        return [torch.cat(Adapter.pack(self, channels), 1)]


ADAPTERS: dict[str, Adapter] = {"yuv420": Adapter(), "rgb": Rgb(), "deep": Deep()}
