"""The settings that can change between two frames, and what each means to the step."""

from dataclasses import dataclass

from engines.errors import UsageError

DEFAULT_SMOOTHING = 0.75
MAX_HISTORY_WEIGHT = 0.97  # even at full smoothing, the generator's new picture must come through
INBETWEEN_SMOOTHING = 0.5  # with less, every frame is a keyframe


@dataclass(frozen=True)
class Controls:
    """They are inputs of the step, so changing one compiles nothing."""

    strength: float = 1.0
    smoothing: float = DEFAULT_SMOOTHING
    keep_colors: bool = False

    def __post_init__(self) -> None:
        for name, value in (("strength", self.strength), ("smoothing", self.smoothing)):
            if not 0 <= value <= 1:
                raise UsageError(f"{name} must be from 0 to 1, not {value}")

    @property
    def remembers(self) -> bool:
        """Whether a frame depends at all on those before it."""
        return self.smoothing > 0

    @property
    def allows_inbetweens(self) -> bool:
        return self.smoothing >= INBETWEEN_SMOOTHING

    def history_weight(self, frames: int = 1) -> float:
        """The share of the history that is left after so many frames."""
        return (MAX_HISTORY_WEIGHT * (1 - (1 - self.smoothing) ** 2.5)) ** frames

    @property
    def strengths(self) -> tuple[float, float]:
        """For luma, and for chroma."""
        return self.strength, 0 if self.keep_colors else self.strength
