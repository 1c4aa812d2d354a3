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
    """Ctrl-C stopped a job. What it had made so far is in `partial`."""

    def __init__(self, partial: Path, what: str = "the frames painted so far are") -> None:
        super().__init__(f"{what} in {partial}; the same command continues")
        self.partial = partial
