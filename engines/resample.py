"""Antialiased resizing as small matrix products.

ONNX's Resize will not do: TensorRT has no antialiased one, and OpenVINO's does not vectorise a
single plane, where it takes longer than the whole generator.
"""

import math
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from engines.layout import Size

Kernel = Literal["area", "linear", "lanczos"] | float  # a number is a Gaussian's deviation
BLOCKS = (24, 20, 18, 16, 15, 12, 10, 8)  # how many output rows may share a band of input rows
FREE_BLOCK = 8
LANCZOS_LOBES, GAUSSIAN_REACH = 3, 3


def size_of(picture: Tensor) -> Size:
    """The rows and columns of [N, C, H, W]. An exported graph holds them as constants."""
    return int(picture.shape[2]), int(picture.shape[3])


def local_mean(picture: Tensor, side: int, cell: int = 1) -> Tensor:
    """[N, C, H/cell, W/cell]: the mean over a square of `side` cells, which must be odd."""
    channels = int(picture.shape[1])
    # OpenVINO would pad a few channels to sixteen, so those go as a batch of single planes.
    apart = 1 < channels < 16
    cells = picture.reshape(-1, 1, *size_of(picture)) if apart else picture
    cells = F.avg_pool2d(cells, cell) if cell > 1 else cells
    for window in {1: [], 3: [(3, 3)]}.get(side, [(1, side), (side, 1)]):
        padding = window[0] // 2, window[1] // 2
        cells = F.avg_pool2d(cells, window, 1, padding, count_include_pad=False)
    return cells.reshape(-1, channels, *size_of(cells)) if apart else cells


def _sinc(x: Tensor) -> Tensor:
    angle = math.pi * x.clamp(min=1e-9)  # ONNX has no sinc
    return angle.sin() / angle


def _bands(old: Tensor, new: Tensor, block: int, kernel: Kernel) -> tuple[Tensor, Tensor]:
    """For each block of output rows: the input rows it reads, and their weights.

    The counts of rows, `old` and `new`, are floats in tensors, so that tracing can leave them free.
    Returns [blocks, taps] and [blocks, block, taps].
    """
    ratio = old / new
    stretch = ratio.clamp(min=1)
    reaches = {"area": (stretch + 1) / 2, "linear": stretch, "lanczos": stretch * LANCZOS_LOBES}
    reach = reaches[kernel] if isinstance(kernel, str) else stretch * kernel * GAUSSIAN_REACH
    outputs = torch.arange((new / block).ceil().long() * block).reshape(-1, block)  # type: ignore[call-overload]
    centres = (outputs.to(ratio.dtype) + 0.5) * old / new - 0.5
    taps = ((block - 1) * ratio + 2 * reach).ceil().long()
    rows = (centres[:, :1] - reach).floor() + 1 + torch.arange(taps)  # type: ignore[call-overload]
    distances = (centres[:, :, None] - rows[:, None, :]).abs()
    if kernel == "lanczos":
        lobes = (distances / stretch).clamp(max=LANCZOS_LOBES)
        weights = _sinc(lobes) * _sinc(lobes / LANCZOS_LOBES)
    elif not isinstance(kernel, str):
        weights = (-(distances / (stretch * kernel)).square() / 2).exp() * (distances < reach)
    else:
        weights = (reach - distances).clamp(0, 1 if kernel == "area" else None)
    return rows.relu().minimum(old - 1).long(), (weights / weights.sum(2, keepdim=True)).float()


class Resampler:
    """Resizes [1, C, H, W] pictures, or with a Gaussian blurs them too.

    It keeps its tables on the device, because a CUDA graph cannot upload them as it is captured.
    """

    def __init__(self) -> None:
        self._tables: dict[tuple[int, int, Kernel, torch.device], list[Tensor]] = {}

    def __call__(self, picture: Tensor, size: Size, kernel: Kernel = "linear") -> Tensor:
        rows, columns = size
        # Columns need transposing, so they are done while the picture has the fewest rows.
        if rows < size_of(picture)[0]:
            return self._columns(self._rows(picture, rows, kernel), columns, kernel)
        return self._rows(self._columns(picture, columns, kernel), rows, kernel)

    def like(self, picture: Tensor, other: Tensor, kernel: Kernel = "linear") -> Tensor:
        """To the size of `other`."""
        return self(picture, size_of(other), kernel)

    def _rows(self, picture: Tensor, new: int, kernel: Kernel) -> Tensor:
        old, columns = size_of(picture)
        if old == new and isinstance(kernel, str):
            return picture
        if (key := (old, new, kernel, picture.device)) not in self._tables:
            block = min(BLOCKS, key=lambda rows: -new % rows)  # an exact fit saves a copy
            before, after = torch.tensor([old, new], dtype=torch.float64)
            tables = _bands(before, after, block, kernel)
            self._tables[key] = [table.to(picture.device) for table in tables]
        rows, weights = self._tables[key]
        channels = int(picture.shape[1])
        bands = picture.index_select(2, rows.flatten())
        result = weights @ bands.reshape(channels, *map(int, rows.shape), columns)
        result = result.reshape(1, channels, -1, columns)
        return result if size_of(result)[0] == new else result[:, :, :new]

    def _columns(self, picture: Tensor, new: int, kernel: Kernel) -> Tensor:
        if size_of(picture)[1] == new and isinstance(kernel, str):
            return picture
        return self._rows(picture.transpose(2, 3), new, kernel).transpose(2, 3)


class FreeResampler(Resampler):
    """For a traced graph whose frames may have any size: the graph works out its own tables."""

    def like(self, picture: Tensor, other: Tensor, kernel: Kernel = "linear") -> Tensor:
        return self(picture, (other.shape[2], other.shape[3]), kernel)

    def _rows(self, picture: Tensor, new: int, kernel: Kernel) -> Tensor:
        _, channels, old, columns = picture.shape
        before, after = ((n if torch.is_tensor(n) else torch.tensor(n)).float() for n in (old, new))
        rows, weights = _bands(before, after, FREE_BLOCK, kernel)
        bands = picture.index_select(2, rows.flatten()).reshape(channels, *rows.shape, columns)
        return (weights @ bands).reshape(1, channels, -1, columns)[:, :, :new]

    def _columns(self, picture: Tensor, new: int, kernel: Kernel) -> Tensor:
        return self._rows(picture.transpose(2, 3), new, kernel).transpose(2, 3)
