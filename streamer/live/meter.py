"""Frame rate, drops and latency, in memory that does not grow."""

import time
from collections import deque

import numpy as np

RECENT_SECONDS = 2
LONGEST_MS = 10_000
PERCENTILES = {"p50": 0.5, "p95": 0.95, "p99": 0.99}


class Meter:
    """Counts frames, and keeps latencies as a histogram of milliseconds."""

    def __init__(self) -> None:
        self.frames = self.dropped = 0
        self._counts = np.zeros(LONGEST_MS + 1, np.int64)  # of each whole millisecond
        self._painted_at: deque[float] = deque(maxlen=1000)
        self._recent_ms: deque[float] = deque(maxlen=60)

    def painted(self, dropped: int) -> None:
        self.frames, self.dropped = self.frames + 1, self.dropped + dropped
        self._painted_at.append(time.monotonic())

    def delivered(self, arrived: float | None) -> None:
        if arrived is not None:
            self._recent_ms.append(delay_ms := max(time.monotonic() - arrived, 0) * 1000)
            self._counts[min(round(delay_ms), LONGEST_MS)] += 1

    def latency_ms(self) -> dict[str, int | None]:
        """Over the whole run."""
        totals = self._counts.cumsum()
        return {
            name: int(totals.searchsorted(share * totals[-1])) if totals[-1] else None
            for name, share in PERCENTILES.items()
        }

    def now(self) -> dict[str, float | None]:
        since = time.monotonic() - RECENT_SECONDS
        times = [at for at in list(self._painted_at) if at > since]
        steady = len(times) > 1 and self._recent_ms
        return {
            "fps": round((len(times) - 1) / (times[-1] - times[0]), 1) if steady else 0,
            "latency_ms": round(float(np.median(list(self._recent_ms)))) if steady else None,
            "frames": self.frames,
            "dropped": self.dropped,
        }
