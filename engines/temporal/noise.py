"""The noise from which a generator makes strokes where the picture is flat."""

import cv2
import numpy as np

NOISE_CELL = 4  # working pixels per noise cell
NOISE_CHANNELS = 4
FACET_CHANNEL, BILLOW_CHANNEL = 2, 3
FACET_CELLS = 7.0  # the spread of a facet's corners


def _clouds(rows: int, columns: int, blur: float, random: np.random.Generator) -> np.ndarray:
    """Smooth, so that it survives being moved, and tiling without a seam."""
    reach = round(3 * blur)
    white = np.pad(random.standard_normal((rows, columns), np.float32), reach, "wrap")
    smooth = cv2.GaussianBlur(white, (2 * reach + 1,) * 2, blur)[reach:-reach, reach:-reach]
    return smooth * np.float32(2 * blur * np.sqrt(np.pi))


def _facets(rows: int, columns: int, random: np.random.Generator) -> np.ndarray:
    """Overlapping triangles. From clouds alone, a generator makes blobs and no straight edge."""
    count = round(rows * columns * 2 / FACET_CELLS**2)
    centres = random.uniform(0, (columns, rows), (count, 1, 2))
    triangles = (centres + random.normal(0, FACET_CELLS, (count, 3, 2))) * NOISE_CELL
    canvas = np.zeros((rows * NOISE_CELL, columns * NOISE_CELL), np.float32)
    for corners, shade in zip(triangles, random.uniform(-1.9, 1.9, count), strict=True):
        cv2.fillConvexPoly(canvas, corners.astype(np.int32), (shade,))
    smooth = cv2.blur(canvas, (3, 3))
    return cv2.resize(smooth, (columns, rows), interpolation=cv2.INTER_AREA)


def make_noise(rows: int, columns: int, random: np.random.Generator) -> np.ndarray:
    """[rows, columns, 4] of noise with unit variance, one value to a cell."""
    channels = [_clouds(rows, columns, blur, random) for blur in (1, 1, 4)]
    channels.insert(FACET_CHANNEL, _facets(rows, columns, random))
    return np.dstack(channels)
