"""The frame graph's inputs and outputs, as every engine sees them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from engines.colour import YuvCoding
from engines.errors import EngineError, UsageError
from engines.layout import HISTORY_CHANNELS, STEP_CHANNELS, Layout
from engines.styles.file import Style
from engines.temporal.analysis import Motion

Arrays = dict[str, np.ndarray]

DEFAULT_SMOOTHING = 0.75  # any more visibly softens the strokes on a moving picture
MAX_CARRY = 0.95  # even at full smoothing, new paint must come through
OTHER_STYLE = 0.1  # a relative change of the vector; the built-in styles are over 0.3 apart


@dataclass(frozen=True)
class Controls:
    """Settings that can change between two frames."""

    strength: float = 1.0
    smoothing: float = DEFAULT_SMOOTHING
    keep_colors: bool = False

    def __post_init__(self) -> None:
        for name, value in (("strength", self.strength), ("smoothing", self.smoothing)):
            if not 0 <= value <= 1:
                raise UsageError(f"{name} must be from 0 to 1, not {value}")


def _style_loss(style: Style, last: Style | None) -> float:
    """Another style's paint and statistics are of no use, but a slow blend should stay smooth."""
    if last is None or last is style:
        return 1
    change = np.linalg.norm(style.vector - last.vector) / np.linalg.norm(style.vector)
    return max(0, 1 - float(change) / OTHER_STYLE)


def frame_inputs(
    layout: Layout,
    planes: list[np.ndarray],
    coding: YuvCoding,
    style: Style,
    controls: Controls,
    motion: Motion,
    last_style: Style | None = None,
) -> Arrays:
    """The graph's inputs for one frame, in its order. The state follows them."""
    shapes = layout.plane_shapes.items()
    chroma_strength = 0 if controls.keep_colors else controls.strength
    carry = 0 if motion.cut else controls.smoothing * MAX_CARRY * _style_loss(style, last_style)
    # Moving blurs paint, so a frame that reuses it takes in new paint as two frames would.
    over_run = [carry ** (2 * motion.turn.run - 1), motion.turn.run]
    return {
        name: np.ascontiguousarray(plane, layout.plane_type).reshape(shape)
        for (name, shape), plane in zip(shapes, planes, strict=True)
    } | {
        "matrices": coding.matrices,
        "style": style.vector[None],
        "strengths": np.array([controls.strength, chroma_strength], np.float32),
        "carry": np.array(over_run if layout.reuses else [carry], np.float32),
        "noise": motion.noise,
        "flow": motion.flow,
    }


def for_reuse(arrays: Arrays) -> Arrays:
    """Without what only new paint needs. A stream that gets no style reuses its paint."""
    unread = "style", "carry", "noise", "statistics"
    return {name: array for name, array in arrays.items() if name not in unread}


def blank_state(style: Style, layout: Layout) -> Arrays:
    channels = HISTORY_CHANNELS + STEP_CHANNELS * layout.reuses
    return {
        "history": np.zeros((1, channels, *layout.stylized_size), np.float32),
        "statistics": np.zeros((layout.passes, *style.vector.shape), np.float32),
    }


def check_finite(state: Iterable[np.ndarray]) -> None:
    """Bytes cannot show a NaN, but the state keeps one for ever."""
    if not all(np.isfinite(array).all() for array in state):
        raise EngineError("the network gives NaN or infinity")


def output_name(input_name: str) -> str:
    """Each plane and each piece of state comes out again, under this name."""
    return f"new_{input_name}"
