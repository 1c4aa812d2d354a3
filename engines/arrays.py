"""Resizing and warping pictures on the host, with OpenCV."""

from collections.abc import Sequence

import cv2
import numpy as np

from engines.layout import Size

Arrays = dict[str, np.ndarray]  # tensors on the host, by name
Planes = Sequence[np.ndarray]  # Y, U and V, each [H, W] at its own size; or one [H, W, 3] of RGB


def resized(picture: np.ndarray, size: Size, kernel: int = cv2.INTER_LINEAR) -> np.ndarray:
    """[H, W] or [H, W, C] at another size, with little aliasing."""
    # Halving is the only quick way that OpenCV has of averaging.
    while picture.shape[0] >= 2 * size[0] and picture.shape[1] >= 2 * size[1]:
        even = picture[: picture.shape[0] // 2 * 2, : picture.shape[1] // 2 * 2]
        picture = cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    if picture.shape[:2] == size:
        return picture
    return cv2.resize(picture, size[::-1], interpolation=kernel)


def pixel_positions(rows: int, columns: int) -> np.ndarray:
    """[rows, columns, 2]: each pixel's own x and y. Add a backward flow to it for `sample`."""
    return np.dstack(np.meshgrid(np.arange(columns), np.arange(rows))).astype("f")


def sample(
    picture: np.ndarray,
    positions: np.ndarray,
    kernel: int = cv2.INTER_LINEAR,
    out: np.ndarray | None = None,
) -> np.ndarray:
    """The picture at these [H, W, 2] positions, in pixels. Its border repeats outwards."""
    return cv2.remap(picture, positions, None, kernel, out, cv2.BORDER_REPLICATE)
