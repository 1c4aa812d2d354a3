"""Choosing keyframes, on which the generator runs. An inbetween only warps the last frame."""

from dataclasses import dataclass

import cv2
import numpy as np

LONGEST_INTERVAL = 4  # frames from one keyframe to the next
TOLERATED_RESIDUAL = 0.02  # the share of the picture that the flow missed, summed over an interval
MISSED_LEVELS = 12
# A spot that the flow has lost, such as a hand, a ball or an eyelid, needs a keyframe at once.
# The calmer the rest, the fainter the spot that draws the eye.
SPOT_SIDE, SPOT_TIMES_USUAL, SPOT_LEVELS = 5, 12, (4, 28)


def warp_residual(warped: np.ndarray, current: np.ndarray) -> float:
    """The share of the frame that warping the last one gets wrong; 1 if it has lost a spot.

    Both are luma, [H, W] bytes at the flow's size.
    """
    error = cv2.absdiff(warped, current)
    spots = cv2.blur(cv2.subtract(warped, current, dtype=cv2.CV_16S), (SPOT_SIDE, SPOT_SIDE))
    spots = spots[SPOT_SIDE:-SPOT_SIDE, SPOT_SIDE:-SPOT_SIDE]  # any pan brings news at the edges
    if np.abs(spots).max() > np.clip(SPOT_TIMES_USUAL * cv2.mean(error)[0], *SPOT_LEVELS):
        return 1
    return np.count_nonzero(cv2.blur(error, (3, 3)) >= MISSED_LEVELS) / error.size


@dataclass(frozen=True)
class Schedule:
    """A frame's place between two keyframes. The default is a keyframe with no inbetweens."""

    interval: int = 1  # as planned at the keyframe, whose picture fades in over so many frames
    position: int = 0  # frames since the keyframe
    residual: float = 0.0  # summed over them

    @property
    def is_keyframe(self) -> bool:
        return self.position == 0

    def following(self, residual: float) -> "Schedule":
        """The next frame's place, given its warp residual. Calmer video has longer intervals."""
        total = self.residual + residual
        if self.position + 1 < self.interval and total < TOLERATED_RESIDUAL:
            return Schedule(self.interval, self.position + 1, total)
        return Schedule(sum(n * residual < TOLERATED_RESIDUAL for n in range(LONGEST_INTERVAL)))
