"""Times and frame rates as users write them."""

import math
import re
from fractions import Fraction

from engines.errors import UsageError

ROUNDING_SECONDS = 0.001  # so that a time given to the millisecond names its frame
MAX_FPS = 120
_TIME = re.compile(r"(?:(?:(\d+):)?(\d+):)?(\d+\.?\d*|\.\d+)\s*(ms|[smh]?)")
_UNITS = {"ms": 0.001, "m": 60, "h": 3600}
_NTSC = {
    "23.976": "24000/1001",
    "23.98": "24000/1001",
    "29.97": "30000/1001",
    "59.94": "60000/1001",
}


def parse_time(given: str | float, name: str) -> float:
    """In seconds. Subtitle files write 00:01:30,500, so that will do too."""
    if isinstance(given, str):
        text = re.sub(r"(:\d+),(\d+)$", r"\1.\2", given.strip().lower())
        if match := _TIME.fullmatch(text):
            hours, minutes, last = (float(part or 0) for part in match.groups()[:3])
            return 3600 * hours + 60 * minutes + last * _UNITS.get(match[4], 1)
    elif 0 <= given < math.inf:
        return float(given)
    raise UsageError(f"{name} must be like 90, 1:30.5 or 5m, not '{given}'")


def parse_duration(given: str | float) -> float:
    """In seconds, and above 0."""
    if seconds := parse_time(given, "duration"):
        return seconds
    raise UsageError("duration must be above 0")


def parse_rate(given: str | float) -> Fraction:
    """Frames a second. NTSC's rounded rates, such as 29.97, become the exact ones."""
    try:
        rate = Fraction(_NTSC.get(text := str(given), text))
    except (ValueError, ZeroDivisionError):
        rate = Fraction(0)
    if not 1 <= rate <= MAX_FPS:
        raise UsageError(f"fps must be from 1 to {MAX_FPS}, not '{given}'")
    return rate.limit_denominator(1001)
