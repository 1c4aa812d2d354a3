"""Frame sizes as users write them: 720p, 4k or 1280x720."""

import re
from dataclasses import dataclass

from engines.errors import UsageError
from engines.layout import MAX_SIDE

_NAMED = {"4k": "2160p", "8k": "4320p"}


@dataclass(frozen=True)
class FrameSize:
    """A box to fit in; or, for a name like 720p, only the length of the short side."""

    width: int
    height: int
    short_side_only: bool = False  # as in "720p", where the width is only that of 16:9

    def fit(self, width: int, height: int) -> tuple[int, int]:
        """A frame of this shape, scaled to the size or to lie within it."""
        scale = min(self.width / width, self.height / height)
        if self.short_side_only:
            scale = self.height / min(width, height)
        return _even(width * scale), _even(height * scale)


def _even(side: float) -> int:
    return max(int(side / 2 + 0.49) * 2, 2)


def parse_size(text: str) -> FrameSize:
    """Read such a size, or refuse it with examples."""
    plain = "".join(text.lower().split())
    size = FrameSize(0, 0)
    if match := re.fullmatch(r"(\d{1,5})p", _NAMED.get(plain, plain)):
        size = FrameSize(_even(int(match[1]) * 16 / 9), int(match[1]), short_side_only=True)
    elif match := re.fullmatch(r"(\d{1,5})[x×](\d{1,5})", plain):
        size = FrameSize(int(match[1]), int(match[2]))
    if not (2 <= size.width <= MAX_SIDE and 2 <= size.height <= MAX_SIDE):
        raise UsageError(
            f"size must be like 720p or 1280x720, up to {MAX_SIDE} a side, not '{text}'"
        )
    return size
