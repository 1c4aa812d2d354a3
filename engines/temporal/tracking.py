"""The host's part in following a stream. It needs no stylized frame, so it can run ahead."""

from dataclasses import astuple, dataclass, field

import cv2
import numpy as np

from engines.arrays import Arrays
from engines.layout import Layout
from engines.temporal.dis import DisEstimator
from engines.temporal.keyframes import Schedule, warp_residual


@dataclass(frozen=True)
class Motion:
    """What the host tells the step about a frame."""

    cut: bool  # nothing of the past applies
    flow: np.ndarray | None = None  # [1, 2, H, W]; None where the step estimates it, and at a cut
    schedule: Schedule = field(default_factory=Schedule)


class Tracker:
    """On a CPU it estimates motion and chooses keyframes. On a GPU it only passes a restart on."""

    def __init__(self, layout: Layout) -> None:
        rows, columns = self._size = layout.flow_size
        self._estimator = DisEstimator(layout) if layout.assisted else None
        self._has_inbetweens = layout.has_inbetweens
        self._per_pixel = np.array([2 / columns, 2 / rows], np.float32).reshape(2, 1, 1)
        self.restart()

    def restart(self) -> None:
        """Make the next frame a cut."""
        self._started, self._schedule = False, Schedule()
        self._previous: np.ndarray | None = None

    def __call__(self, picture: np.ndarray, *, keyframe: bool = False) -> Motion:
        """Follow the next frame, given as [H, W] luma or [H, W, 3] RGB.

        `keyframe` makes it one, with no inbetweens after it.
        """
        started, self._started = self._started, True
        if self._estimator is None:
            return Motion(cut=not started)
        previous, current = self._previous, self._shrunk(picture)
        schedule, self._schedule, self._previous = self._schedule, Schedule(), current
        if previous is None or (flow := self._estimator(previous, current)) is None:
            return Motion(cut=True)
        if self._has_inbetweens and not keyframe:
            residual = warp_residual(self._estimator.warp(previous, flow), current)
            self._schedule = schedule.following(residual)
        return Motion(False, np.stack(cv2.split(flow))[None] * self._per_pixel, self._schedule)

    def _shrunk(self, picture: np.ndarray) -> np.ndarray:
        if picture.ndim == 3:
            picture = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
        small = cv2.resize(picture, self._size[::-1], interpolation=cv2.INTER_AREA)
        return small if small.dtype == np.uint8 else cv2.convertScaleAbs(small)

    def snapshot(self) -> Arrays:
        """Its state, which later frames leave alone. The luma is named as in a GPU's state."""
        luma = {} if self._previous is None else {"previous_luma": self._previous[None, None]}
        return luma | {"schedule": np.array(astuple(self._schedule))}

    def restore(self, snapshot: Arrays) -> None:
        """Go on as after the frame of that snapshot, whichever engine took it."""
        interval, position, residual = snapshot["schedule"].tolist()
        self._started, self._schedule = True, Schedule(int(interval), int(position), residual)
        if (luma := snapshot.get("previous_luma")) is not None:
            self._previous = cv2.convertScaleAbs(luma[0, 0])
