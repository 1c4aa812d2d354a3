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
    return [resized(plane, layout.working_size, cv2.INTER_CUBIC) for plane in planes]


def enlarged(
    stylized: Planes, proxy: Planes, source: Planes, strengths: Sequence[float]
) -> list[np.ndarray]:
    """The stylized proxy at the source's size, with as much of its detail as the source shows.

    `strengths` are for luma and for chroma. At 0, the result is exactly the source.
    """
    planes = []
    for number, (ours, small, full) in enumerate(zip(stylized, proxy, source, strict=True)):
        ours = resized(ours, full.shape[:2], cv2.INTER_CUBIC)
        if (showing := 1 - strengths[min(number, 1)]) and small.shape != full.shape:
            broad = resized(small, full.shape[:2], cv2.INTER_CUBIC)
            detail = cv2.subtract(full, broad, dtype=cv2.CV_16S)
            ours = cv2.addWeighted(ours, 1, detail, showing, 0, dtype=cv2.CV_8U)
        planes.append(ours)
    return planes
