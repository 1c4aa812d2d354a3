"""The steps that an `AssistedGraph` leaves to OpenCV."""

import cv2
import numpy as np

from engines.layout import Layout
from engines.step.ports import Arrays

GROUP = 4  # OpenCV samples four interleaved channels as quickly as one


def in_planes(inputs: Arrays) -> Arrays:
    if "rgb" not in inputs:
        return inputs
    planes = np.empty((3, *inputs["rgb"].shape[1:3]), np.uint8)
    cv2.split(inputs["rgb"][0], list(planes))
    return inputs | {"rgb": planes[None]}


def in_pixels(rgb: np.ndarray) -> np.ndarray:
    return cv2.merge(list(rgb[0]))[None]


class Mover:
    """Moves a history along the flow, as `FrameGraph._moved` does."""

    def __init__(self, layout: Layout) -> None:
        rows, columns = layout.stylized_size
        self._size = columns, rows
        self._positions = np.indices((rows, columns), np.float32)[::-1]

    def __call__(self, history: np.ndarray, flow: np.ndarray, moved: np.ndarray) -> None:
        """From channels × rows × columns into `moved`, which may have fewer channels."""
        across, down = (
            cv2.scaleAdd(cv2.resize(part, self._size), side / 2, own)
            for part, side, own in zip(flow, self._size, self._positions, strict=True)
        )
        for first in {0, len(moved) - GROUP}:
            group = cv2.merge(list(history[first : first + GROUP]))
            group = cv2.remap(group, across, down, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
            cv2.split(group, list(moved[first : first + GROUP]))
        cv2.remap(history[0], across, down, cv2.INTER_CUBIC, moved[0], cv2.BORDER_REPLICATE)
