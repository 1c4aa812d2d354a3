"""All that is asked of a run over files, once it has been checked."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

from streamer.painting import Settings
from streamer.sizes import FrameSize

Progress = Callable[[int, int | None], None]  # frames done, and the estimated total


@dataclass(frozen=True)
class Request:
    settings: Settings
    size: FrameSize | None
    start: float  # in seconds, like `duration`
    duration: float | None
    rate: Fraction | None  # of numbered frames
    codec: str | None
    crf: int
    keep_location: bool
    jobs: int  # parts of a video that are painted at once; 0 to choose
    overwrite: bool
    progress: Progress | None
