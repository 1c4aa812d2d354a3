"""Timing, for `streamer bench` and the benchmarks alike."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

WARM_UP_SHARE = 0.2


@dataclass(frozen=True)
class Timing:
    """The statistics of several runs, in seconds."""

    median: float  # in seconds, like the others
    p95: float
    mean: float
    runs: int

    @classmethod
    def of(cls, seconds: Sequence[float] | np.ndarray) -> Self:
        median, p95 = np.percentile(seconds, [50, 95]).tolist()
        return cls(median, p95, float(np.mean(seconds)), len(seconds))

    @property
    def fps(self) -> float:
        return 1 / self.mean

    def scaled(self, times: float) -> "Timing":
        return Timing(self.median * times, self.p95 * times, self.mean * times, self.runs)


def _durations(call: Callable[[], object], seconds: float, least: int) -> list[float]:
    stamps = [time.perf_counter()]
    while len(stamps) <= least or stamps[-1] - stamps[0] < seconds:
        call()
        stamps.append(time.perf_counter())
    return np.diff(stamps).tolist()


def measure(call: Callable[[], object], seconds: float = 2, least_runs: int = 3) -> Timing:
    """After a warm-up. `call` must return only when its device has finished."""
    _durations(call, WARM_UP_SHARE * seconds, 1)
    return Timing.of(_durations(call, seconds, least_runs))
