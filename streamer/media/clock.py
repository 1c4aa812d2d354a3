"""Turning a track's stored timestamps into ones that a muxer accepts."""

from fractions import Fraction

import av

RESTART_SECONDS = 1  # a longer step back is where two recordings were joined


def exact(rational: av.AVRational) -> Fraction:
    """FFmpeg's rational as Python's, whose sums never round. One that is not set is 0."""
    return Fraction(rational.num, rational.den) if rational else Fraction(0)


class Clock:
    """Keeps each timestamp, less the origin, unless it is missing or fails to advance."""

    def __init__(self, time_base: Fraction, origin_seconds: Fraction, least_step: int = 1) -> None:
        self._time_base, self._least_step = time_base, least_step
        self._origin = round(origin_seconds / time_base)
        self._last: int | None = None
        self._expected = 0

    def place(self, stored: int | None, duration: int) -> int:
        pts = self._expected if stored is None else stored - self._origin
        if self._last is not None:
            if (self._last - pts) * self._time_base > RESTART_SECONDS:
                self._origin += pts - self._expected
                pts = self._expected
            pts = max(pts, self._last + self._least_step)
        self._last, self._expected = pts, pts + duration
        return pts
