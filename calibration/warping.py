"""Following a video's motion carefully, for offline work."""

from collections.abc import Callable

import cv2
import numpy as np

from engines.arrays import pixel_positions, sample

LEAST_SIDE = 32  # the flow's solver needs room for its patches
ROUND_TRIP_PIXELS, SAME_LEVELS = 1.0, 15


def follow(
    previous: np.ndarray, current: np.ndarray
) -> tuple[Callable[[np.ndarray], np.ndarray], np.ndarray]:
    """What warps a picture along the flow between two RGB frames, and its [H, W] occlusion mask."""
    before, now = (cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY) for rgb in (previous, current))
    back = forth = np.zeros((*now.shape, 2), np.float32)
    if min(now.shape) >= LEAST_SIDE:
        solver = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
        back, forth = (solver.calc(*pair, None) for pair in ((now, before), (before, now)))  # type: ignore[call-overload]
    places = pixel_positions(*now.shape) + back

    def move(picture: np.ndarray) -> np.ndarray:
        return sample(picture, places, cv2.INTER_CUBIC)

    inside = ((places > -0.5) & (places < np.array(now.shape[::-1]) - 0.5)).all(2)
    returns = np.linalg.norm(back + move(forth), axis=2) < ROUND_TRIP_PIXELS
    return move, inside & returns & (cv2.absdiff(move(before), now) < SAME_LEVELS)
