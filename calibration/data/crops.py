"""Random crops. All chance is drawn on the device that trains, so a CUDA graph can replay it."""

import math
from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from engines.temporal.noise import NOISE_CELL, make_noise
from engines.tensors import to_batch

NOISE_SHEET_CELLS = 640


def window(batch: Tensor, top: Tensor | int, left: Tensor | int, side: int) -> Tensor:
    """The same square of each [N, C, H, W] picture. Its corner may be on the device."""
    places = torch.arange(side, device=batch.device)
    return batch.index_select(2, top + places).index_select(3, left + places)


def random_window(batch: Tensor, side: int) -> Tensor:
    """A square at a random place, the same for each [N, C, H, W] picture."""
    top, left = torch.randint(batch.shape[2] - side + 1, [2], device=batch.device)
    return window(batch, top, left, side)


def uniform(low: float, high: float, batch: Tensor, channels: int = 1) -> Tensor:
    """A random number for each picture of a batch, shaped to multiply it."""
    return torch.empty(len(batch), channels, 1, 1, device=batch.device).uniform_(low, high)


def sometimes(chance: float, changed: Tensor, batch: Tensor) -> Tensor:
    """For each picture, with this probability, the changed one instead."""
    return torch.where(uniform(0, 1, batch) < chance, changed, batch)


def turned_crops(
    pictures: Tensor,
    side: int,
    spans: tuple[float, float],
    max_tilt: float,
    *,
    overhang: bool = False,
    mirror: bool = True,
) -> Tensor:
    """From each picture, a tilted square between `spans` pixels wide, resized to `side`.

    It stays inside the picture if it can, unless it may `overhang` into a reflection.
    """
    span, angle = uniform(*spans, pictures), uniform(-max_tilt, max_tilt, pictures).deg2rad()
    flip = uniform(-1, 1, pictures).sign() if mirror else 1
    turn = (angle.cos() * flip, -angle.sin()), (angle.sin() * flip, angle.cos())
    entries = []
    for (across, down), length in zip(turn, pictures.shape[:1:-1], strict=True):
        reach = span / length
        centre = uniform(-1, 1, pictures) * (1 if overhang else (1 - reach).abs())
        entries += [across * reach, down * reach, centre]
    shape = [len(pictures), 1, side, side]
    grid = F.affine_grid(torch.cat(entries, 1).view(-1, 2, 3), shape, align_corners=False)
    crops = F.grid_sample(pictures, grid, "bicubic", "reflection", align_corners=False)
    return crops.clamp(0, 1).contiguous(memory_format=torch.channels_last)


def painting_crops(painting: Tensor, count: int, side: int, max_tilt: float) -> Tensor:
    """Tilted crops of one style image, so that strokes can turn to follow a subject.

    They may reach over its edge. Otherwise its sky is only ever seen at the top of a crop, and the
    generator learns to put a band of sky there.
    """
    copies, spans = painting.expand(count, -1, -1, -1), (0.9 * side, 1.1 * side)
    return turned_crops(copies, side, spans, max_tilt, overhang=True, mirror=False)


def squares(picture: np.ndarray, side: int) -> list[np.ndarray]:
    """Overlapping squares that cover the picture, which is enlarged if it is too small."""
    if (scale := side / min(picture.shape[:2])) > 1:
        picture = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
    tops, lefts = (
        np.linspace(0, length - side, math.ceil(length / side - 0.15)).astype(int)
        for length in picture.shape[:2]
    )
    return [picture[top : top + side, left : left + side] for top in tops for left in lefts]


class Tiles:
    """Squares of one size, kept on the device as bytes."""

    def __init__(
        self, tiles: Sequence[np.ndarray], device: torch.device, odds: Sequence[float] = ()
    ) -> None:
        self._tiles = to_batch(tiles).to(device)
        totals = np.cumsum(odds or np.ones(len(tiles)))
        self._bounds = torch.tensor(totals[:-1] / totals[-1], dtype=torch.float32, device=device)

    def draw(self, count: int) -> Tensor:
        draws = torch.rand(count, device=self._tiles.device)
        return self._tiles[torch.searchsorted(self._bounds, draws)] / 255

    def crops(self, count: int, side: int, spans: tuple[float, float], max_tilt: float) -> Tensor:
        """`spans` are shares of a tile's side."""
        least, most = (span * self._tiles.shape[2] for span in spans)
        return turned_crops(self.draw(count), side, (least, most), max_tilt)


@cache
def _noise_sheet(device: torch.device) -> Tensor:
    noise = make_noise(NOISE_SHEET_CELLS, NOISE_SHEET_CELLS, np.random.default_rng(2))
    return torch.tensor(noise, device=device)


def noise_for(photos: Tensor) -> Tensor:
    """Windows of one large sheet, which is far quicker than making new noise."""
    device, count = photos.device, len(photos)
    rows, columns = (
        torch.randint(NOISE_SHEET_CELLS, (count, 1), device=device)
        + torch.arange(side // NOISE_CELL, device=device)
        for side in photos.shape[2:]
    )
    cells = rows[:, :, None] % NOISE_SHEET_CELLS, columns[:, None] % NOISE_SHEET_CELLS
    return _noise_sheet(device)[cells].permute(0, 3, 1, 2) * uniform(-1, 1, photos, 4).sign()
