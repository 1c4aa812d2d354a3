"""OpenCV's stand-ins for two parts of the step that it does several times faster than OpenVINO."""

import cv2
import numpy as np

from engines.arrays import Arrays, pixel_positions, sample
from engines.layout import Layout
from engines.step.ports import LAYERS, WARPED
from engines.temporal.motion import CUBIC_SHARE

# The state that a layer warps, and whether its first channel is sampled with a cubic kernel.
WARPED_STATE = {
    layer + name: cubic
    for layer in LAYERS
    for name, cubic in (("history", True), ("increment", False))
}


def in_planes(inputs: Arrays) -> Arrays:
    """With RGB, if there is any, as [1, 3, H, W]."""
    if "rgb" not in inputs:
        return inputs
    planes = np.empty((3, *inputs["rgb"].shape[1:3]), np.uint8)
    cv2.split(inputs["rgb"][0], list(planes))
    return inputs | {"rgb": planes[None]}


def in_pixels(rgb: np.ndarray) -> np.ndarray:
    """From [1, 3, H, W] to [1, H, W, 3]."""
    return cv2.merge(list(rgb[0]))[None]


def warped_name(name: str) -> str:
    """The input for a state tensor: `warped_history` for `history`, and the same for most."""
    if name not in WARPED_STATE:
        return name
    layer, underscore, own = name.rpartition("_")
    return layer + underscore + WARPED + own


class Warper:
    """Warps state of [1, C, H, W] along a flow, as `Layer` does."""

    def __init__(self, layout: Layout) -> None:
        rows, columns = layout.stylized_size
        self._size, self._own = (columns, rows), cv2.split(pixel_positions(rows, columns))

    def positions(self, flow: np.ndarray) -> np.ndarray:
        """[H, W, 2]: where each pixel was in the previous frame."""
        parts = zip(flow[0], self._size, self._own, strict=True)
        return cv2.merge(
            [cv2.scaleAdd(cv2.resize(part, self._size), side / 2, own) for part, side, own in parts]
        )

    def __call__(
        self, name: str, state: np.ndarray, positions: np.ndarray, out: np.ndarray
    ) -> None:
        # OpenCV samples interleaved channels as quickly as it does one.
        cv2.split(sample(cv2.merge(list(state[0])), positions), list(out[0]))
        if WARPED_STATE[name]:
            cubic = sample(state[0, 0], positions, cv2.INTER_CUBIC)
            cv2.addWeighted(cubic, CUBIC_SHARE, out[0, 0], 1 - CUBIC_SHARE, 0, out[0, 0])
