"""What a run tells its caller."""

from dataclasses import dataclass
from pathlib import Path

from engines.runtimes import Engine


@dataclass(frozen=True)
class Report:
    """The result of `streamer.stylize`. `frames` includes those of an earlier, stopped run."""

    output: Path
    frames: int
    seconds: float  # the whole call, with loading or compiling the engine
    engine: str
    precision: str
    quality: str
    damaged_frames: int = 0  # in the source
    resumed_frames: int = 0  # of `frames`, those that an earlier run stylized
    files: int = 1  # that were written
    failures: tuple[str, ...] = ()  # of a folder's files

    @property
    def fps(self) -> float:
        return (self.frames - self.resumed_frames) / self.seconds


def report_of(output: Path, frames: int, engine: Engine) -> Report:
    """A report of one file. The caller fills in the time."""
    return Report(output, frames, 0, engine.name, engine.precision, engine.layout.quality)


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped a job. What it had made so far is in `partial`."""

    def __init__(self, partial: Path, what: str = "the frames painted so far are") -> None:
        super().__init__(f"{what} in {partial}; the same command continues")
        self.partial = partial
