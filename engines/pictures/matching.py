"""Telling whether a picture is a repainting of a photograph, and fitting it to that."""

import cv2
import numpy as np
from PIL import Image, ImageOps

from engines.arrays import resized
from engines.layout import Size

OUTLINE_AREA = 192 * 108
UNRELATED = 0.2  # a match below this; two different scenes measure about 0


def outline_size(luma: np.ndarray) -> Size:
    """The size at which pictures of this shape are compared."""
    scale = (OUTLINE_AREA / luma.size) ** 0.5
    rows, columns = (max(round(side * scale), 8) for side in luma.shape)
    return rows, columns


def outline_of(luma: np.ndarray, size: Size) -> np.ndarray:
    """A unit vector of where the edges of [H, W] lie, and which way they run.

    That survives a change of colours, and light and dark changing places.
    """
    small = cv2.GaussianBlur(resized(luma, size).astype(np.float32), (0, 0), 1)
    across, down = (cv2.Sobel(small, cv2.CV_32F, *axis) for axis in ((1, 0), (0, 1)))
    strength = cv2.magnitude(across, down)
    doubled = np.dstack([across * across - down * down, 2 * across * down])
    doubled /= ((strength + 1e-3) * (strength + strength.mean() + 1e-3))[..., None]
    doubled = cv2.GaussianBlur(doubled, (0, 0), 1)
    doubled = doubled - doubled.mean((0, 1))
    return doubled.ravel() / (np.linalg.norm(doubled) + 1e-6)


def _outline(rgb: np.ndarray) -> np.ndarray:
    return outline_of(grey := cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), outline_size(grey))


def _fittings(painted: Image.Image, photo: np.ndarray) -> list[np.ndarray]:
    """At the size of the RGB `photo`: stretched, and cut as if it had been given margins.

    The photograph shows where it is transparent, as it did under the artist's layer.
    """
    size, kernel = photo.shape[1::-1], Image.Resampling.LANCZOS
    layers = painted.resize(size, kernel), ImageOps.fit(painted, size, kernel)
    under = Image.fromarray(photo).convert("RGBA")
    return [
        np.array(Image.alpha_composite(under, x.convert("RGBA")).convert("RGB")) for x in layers
    ]


def fitted(painted: Image.Image, photo: np.ndarray) -> tuple[np.ndarray, float]:
    """Fitted to the RGB `photo` in the better way, and how well that matches, from about 0 to 1."""
    wanted = _outline(photo)
    scored = [(rgb, float(_outline(rgb) @ wanted)) for rgb in _fittings(painted, photo)]
    return max(scored, key=lambda pair: pair[1])
