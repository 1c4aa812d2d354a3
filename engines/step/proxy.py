"""Shrinking a frame to its proxy, and enlarging the result. In bytes, OpenCV is several times
faster at these than a graph is."""

from collections.abc import Sequence

import cv2
import numpy as np

from engines.arrays import Planes, resized
from engines.layout import Layout


def proxy_of(planes: Planes, layout: Layout) -> Planes:
    """The planes that an engine of this layout takes."""
    if not layout.proxied:
        return planes
    return [resized(plane, layout.stylized_size, cv2.INTER_CUBIC) for plane in planes]


def _with_detail(
    ours: np.ndarray, shares: np.ndarray, full: np.ndarray, small: np.ndarray
) -> np.ndarray:
    """Add what `full` has and `small` lacks, by `shares`: bytes of any size, where 255 is all."""
    shares = resized(shares, full.shape[:2])
    shares = cv2.merge([shares] * 3) if full.ndim == 3 else shares
    broad = resized(small, full.shape[:2], cv2.INTER_CUBIC)
    # Its two signs apart, since OpenCV is quick only where all is in bytes.
    lighter, darker = (
        cv2.multiply(cv2.subtract(*pair), shares, scale=1 / 255)
        for pair in ((full, broad), (broad, full))
    )
    return cv2.subtract(cv2.add(ours, lighter), darker)


def enlarged(
    stylized: Planes, gains: np.ndarray, proxy: Planes, source: Planes, strengths: Sequence[float]
) -> list[np.ndarray]:
    """The stylized proxy at the source's size, with the source's fine detail, as `upsample` has it.

    `gains` is the step's `detail`. `strengths` are for luma and for chroma. At 0, the result is
    exactly the source.
    """
    planes = []
    for number, (ours, small, full) in enumerate(zip(stylized, proxy, source, strict=True)):
        ours, strength = resized(ours, full.shape[:2], cv2.INTER_CUBIC), strengths[min(number, 1)]
        if small.shape != full.shape and (number == 0 or strength < 1):
            gain = 0 if number else strength
            shares = cv2.convertScaleAbs(gains, alpha=gain, beta=255 * (1 - strength))
            ours = _with_detail(ours, shares, full, small)
        planes.append(ours)
    return planes
