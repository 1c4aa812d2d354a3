"""Antialiased resizing as small matrix products.

ONNX's Resize will not do: TensorRT has no antialiased one, and OpenVINO's does not vectorise a
single plane, where it takes longer than the whole generator.
"""

from typing import Literal

import numpy as np
import torch
from torch import Tensor

from engines.layout import Size

Kernel = Literal["linear", "lanczos"]
BLOCKS = (24, 20, 18, 16, 15, 12, 10, 8)  # how many output rows may share a band of input rows
LANCZOS_LOBES = 3


def size_of(picture: Tensor) -> Size:
    return int(picture.shape[2]), int(picture.shape[3])


def _bands(old: int, new: int, kernel: Kernel) -> tuple[np.ndarray, np.ndarray]:
    """For each block of output rows: the input rows it reads, and their weights."""
    stretch = max(old / new, 1)
    reach = stretch * (LANCZOS_LOBES if kernel == "lanczos" else 1)
    block = min(BLOCKS, key=lambda rows: -new % rows)  # an exact fit saves a copy
    centres = (np.arange(new + -new % block).reshape(-1, block) + 0.5) * old / new - 0.5
    first = np.floor(centres[:, :1] - reach).astype(np.int64) + 1
    rows = first + np.arange(int((centres[:, -1:] + reach - first).max()) + 1)
    distances = np.abs(centres[:, :, None] - rows[:, None, :]) / stretch
    if kernel == "lanczos":
        weights = np.sinc(distances) * np.sinc(np.minimum(distances / LANCZOS_LOBES, 1))
    else:
        weights = np.maximum(1 - distances, 0)
    return rows.clip(0, old - 1), (weights / weights.sum(2, keepdims=True)).astype(np.float32)


class Resampler:
    """Resizes 1×C×H×W pictures.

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

    def _rows(self, picture: Tensor, new: int, kernel: Kernel) -> Tensor:
        old, columns = size_of(picture)
        if old == new:
            return picture
        if (key := (old, new, kernel, picture.device)) not in self._tables:
            tables = _bands(old, new, kernel)
            self._tables[key] = [torch.tensor(table, device=picture.device) for table in tables]
        rows, weights = self._tables[key]
        channels = int(picture.shape[1])
        bands = picture.index_select(2, rows.flatten())
        result = weights @ bands.reshape(channels, *map(int, rows.shape), columns)
        result = result.reshape(1, channels, -1, columns)
        return result if size_of(result)[0] == new else result[:, :, :new]

    def _columns(self, picture: Tensor, new: int, kernel: Kernel) -> Tensor:
        if size_of(picture)[1] == new:
            return picture
        return self._rows(picture.transpose(2, 3), new, kernel).transpose(2, 3)
