"""Between a source's timestamps, the wall clock, and a target's even frame rate."""

from fractions import Fraction

MAX_SLIP_SECONDS = 0.5  # beyond this, a live source's clock has jumped or is not to be trusted
MAX_FILE_SLIP_SECONDS = 10  # a file may hold one frame for long, and catches up when it is late
MAX_REPEATS = 3  # a longer gap stays a gap, or a slow encoder would never catch up


class Timeline:
    """Places one opening of a source on the wall clock."""

    def __init__(self, paced: bool, not_before: float = 0) -> None:
        self._paced, self._not_before = paced, not_before
        self.offset: float | None = None

    def place(self, stored: float | None, now: float) -> float:
        """When a picture is due. Only a paced source's can be in the future."""
        if stored is None:
            return max(now, self._not_before)
        slip = MAX_FILE_SLIP_SECONDS if self._paced else MAX_SLIP_SECONDS
        if self.offset is None or abs(stored + self.offset - now) > slip:
            self.offset = max(now, self._not_before) - stored
        if not self._paced:  # so that a burst is caught up with, and not played out
            self.offset = min(self.offset, now - stored)
        return stored + self.offset


class Cadence:
    """Gives pictures places at an even rate. Jitter of under a frame moves none of them."""

    def __init__(self, rate: Fraction) -> None:
        self._rate, self._next = float(rate), 0
        self.origin: float | None = None

    def places(self, seconds: float) -> range:
        """The last is this picture's, and the others repeat the one before. Empty if early."""
        if self.origin is None:
            self.origin = seconds
        exact = (seconds - self.origin) * self._rate
        if exact < self._next - 0.75:
            return range(0)
        own = self._next if exact < self._next + 0.75 else round(exact)
        first, self._next = max(self._next, own - MAX_REPEATS), own + 1
        return range(first, own + 1)
