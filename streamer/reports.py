"""What a run tells its caller."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Report:
    output: Path
    frames: int
    seconds: float  # the whole call, with loading or compiling the engine
    engine: str
    precision: str
    quality: str

    @property
    def fps(self) -> float:
        return self.frames / self.seconds


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped a video. The frames painted so far are in `partial`."""

    def __init__(self, partial: Path) -> None:
        super().__init__(f"the frames painted so far are in {partial}")
        self.partial = partial
