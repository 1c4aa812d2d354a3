"""Deciding when to paint at a smaller size, and when to go back."""

import math
from dataclasses import replace

from engines.compile.selection import EngineConfig
from engines.layout import BEST, BOLDEST_BRUSH, FAST, nearest_brush

WINDOW_SECONDS = 2.0
BEHIND_BUSY, BEHIND_DROPPED = 0.85, 0.08  # shares of the time, and of the frames
SPARE_BUSY = 0.5  # a step up costs about 1.6 times as much
FIRST_HOLD_SECONDS, LONGEST_HOLD_SECONDS = 4.0, 120.0


def ladder(top: EngineConfig) -> list[EngineConfig]:
    """Each step about halves the pixels stylized."""
    steps = [top, replace(top, quality=FAST)] if top.quality == BEST else [top]
    while steps[-1].brush < BOLDEST_BRUSH:
        brush = nearest_brush(min(steps[-1].brush * 2**0.5, BOLDEST_BRUSH))
        steps.append(replace(steps[-1], brush=brush))
    return steps


class Governor:
    """Chooses a `step` of the ladder, from how busy the stylize stage is and what it drops."""

    def __init__(self, steps: int) -> None:
        self.step, self._lowest = 0, steps - 1
        self._hold, self._went_up_at, self._spare_seconds = FIRST_HOLD_SECONDS, -math.inf, 0.0
        self.restart()

    def restart(self) -> None:
        """Forget the frames of this window, as they say nothing of the present step."""
        self._began: float | None = None
        self._busy, self._painted, self._dropped = 0.0, 0, 0

    def note(self, started: float, ended: float, dropped: int) -> None:
        """One frame's stylizing, and the frames that were dropped before it."""
        self._began = started if self._began is None else self._began
        self._busy += ended - started
        self._painted, self._dropped = self._painted + 1, self._dropped + dropped
        if (seconds := ended - self._began) < WINDOW_SECONDS:
            return
        busy, lost = self._busy / seconds, self._dropped / (self._dropped + self._painted)
        self._spare_seconds = self._spare_seconds + seconds if busy < SPARE_BUSY else 0
        if busy > BEHIND_BUSY and lost > BEHIND_DROPPED and self.step < self._lowest:
            self.step += 1
            # After a step up that did not last, wait longer, or the strokes would keep changing.
            regretted = ended - self._went_up_at < 5 * WINDOW_SECONDS
            self._hold = (
                min(3 * self._hold, LONGEST_HOLD_SECONDS) if regretted else FIRST_HOLD_SECONDS
            )
        elif self._spare_seconds >= self._hold and self.step:
            self.step, self._went_up_at, self._spare_seconds = self.step - 1, ended, 0
        self.restart()
