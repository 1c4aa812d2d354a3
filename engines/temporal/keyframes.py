"""Deciding which frames need the generator, and which can reuse the last paint."""

from dataclasses import dataclass

import cv2
import numpy as np

LONGEST_RUN = 4  # frames that share one coat of paint
TOLERATED_SURPRISE = 0.02  # the share of the picture that the flow missed, summed over a run
SURPRISING_LEVELS = 12
# A spot that the flow has lost, such as a hand, a ball or an eyelid, needs new paint however small.
# The calmer the rest, the fainter the spot that draws the eye.
SPOT_SIDE, SPOT_TIMES_USUAL, SPOT_LEVELS = 5, 12, (4, 28)


def surprise_of(expected: np.ndarray, seen: np.ndarray) -> float:
    """From 0 to 1, of two grey frames at the flow's size."""
    error = cv2.absdiff(expected, seen)
    spots = cv2.blur(cv2.subtract(expected, seen, dtype=cv2.CV_16S), (SPOT_SIDE, SPOT_SIDE))
    spots = spots[SPOT_SIDE:-SPOT_SIDE, SPOT_SIDE:-SPOT_SIDE]  # any pan brings news at the edges
    if np.abs(spots).max() > np.clip(SPOT_TIMES_USUAL * cv2.mean(error)[0], *SPOT_LEVELS):
        return 1
    return np.count_nonzero(cv2.blur(error, (3, 3)) >= SURPRISING_LEVELS) / error.size


@dataclass(frozen=True)
class Turn:
    """A frame's place in a run of frames that share one coat of paint."""

    run: int = 1  # its planned length, over which the coat is blended in
    reuses: bool = False  # all but its first frame do


ALONE = Turn()


class Runs:
    """The calmer the picture, the longer they are."""

    def __init__(self) -> None:
        self.end()

    def end(self) -> None:
        self._run, self._left, self._surprise = 1, 0, 0.0

    def next_turn(self, surprise: float) -> Turn:
        self._surprise += surprise
        if self._left and self._surprise < TOLERATED_SURPRISE:
            self._left -= 1
            return Turn(self._run, reuses=True)
        self._left = sum(n * surprise < TOLERATED_SURPRISE for n in range(1, LONGEST_RUN))
        self._run, self._surprise = self._left + 1, 0.0
        return Turn(self._run)
