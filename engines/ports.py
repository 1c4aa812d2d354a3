"""The frame graph's inputs and outputs, as every engine sees them."""

from dataclasses import dataclass

import numpy as np

from engines.analysis import Motion
from engines.colour import YuvCoding
from engines.errors import UsageError
from engines.layout import HISTORY_CHANNELS, Layout
from engines.style import Style

Arrays = dict[str, np.ndarray]

DEFAULT_SMOOTHING = 0.75  # any more visibly softens the strokes on a moving picture
MAX_CARRY = 0.95  # even at full smoothing, new paint must come through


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


def frame_inputs(
    layout: Layout,
    planes: list[np.ndarray],
    coding: YuvCoding,
    style: Style,
    controls: Controls,
    motion: Motion,
) -> Arrays:
    """The graph's inputs for one frame, in its order. The state follows them."""
    shapes = layout.plane_shapes.items()
    chroma_strength = 0 if controls.keep_colors else controls.strength
    return {
        name: np.ascontiguousarray(plane).reshape(shape)
        for (name, shape), plane in zip(shapes, planes, strict=True)
    } | {
        "matrices": coding.matrices,
        "style": style.vector[None],
        "strengths": np.array([controls.strength, chroma_strength], np.float32),
        "carry": np.array([0 if motion.cut else controls.smoothing * MAX_CARRY], np.float32),
        "grain": motion.grain,
        "flow": motion.flow,
    }


def blank_state(style: Style, layout: Layout) -> Arrays:
    return {
        "history": np.zeros((1, HISTORY_CHANNELS, *layout.working_size), np.float32),
        "statistics": np.zeros((1, *style.vector.shape), np.float32),
    }


def output_name(input_name: str) -> str:
    """Each plane and each piece of state comes out again, under this name."""
    return f"new_{input_name}"
