"""The step's inputs and outputs, as every engine sees them. docs/architecture.md lists them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from engines.arrays import Arrays, Planes
from engines.colour import YuvCoding
from engines.errors import EngineError
from engines.step.controls import Controls
from engines.step.spec import StepSpec
from engines.styles.file import Style
from engines.temporal.tracking import Motion

LAYERS = "", "background_"  # before the names of each style's own inputs and state
NEW = "new_"  # each plane and each state tensor comes out again, with this before its name
WARPED = "warped_"  # before the name of a state tensor that comes in already warped
# The `region` input: the main style's share is the first number, plus the second times the mask.
INSIDE, EVERYWHERE = (0, 1), (1, 0)
SETTLING_PACE = 3  # before a join, the history is forgotten so many times faster
OTHER_STYLE = 0.1  # a relative change of the vector; the built-in styles are over 0.3 apart


@dataclass(frozen=True)
class Observation:
    """A frame, and what the host has found out about it."""

    planes: Planes
    coding: YuvCoding
    motion: Motion
    mask: np.ndarray | None = None  # [H, W], as the spec's `MaskSource` describes
    settle: float = 0  # the share of the way that the noise goes back to how a shot starts


def _similarity(style: Style, last: Style) -> float:
    """Another style's history is of no use, but a slow blend should stay smooth."""
    if last is style:
        return 1
    change = np.linalg.norm(style.vector - last.vector) / np.linalg.norm(style.vector)
    return max(0, 1 - float(change) / OTHER_STYLE)


def step_inputs(
    spec: StepSpec,
    seen: Observation,
    controls: Controls,
    styles: Sequence[Style] = (),
    last_styles: Sequence[Style] = (),
    region: tuple[float, float] = INSIDE,
) -> Arrays:
    """All the step's inputs for one frame, but the state. The styles default to the spec's."""
    layout, motion, styles = spec.layout, seen.motion, styles or spec.styles
    pairs = list(zip(styles, last_styles or styles, strict=True))
    restyled = any(style is not last for style, last in pairs)
    numbers: dict[str, ArrayLike] = {
        "strengths": controls.strengths,
        "cut": [motion.cut],
        "settle": [seen.settle],
    }
    arrays = {"matrices": seen.coding.matrices}
    interval = 1 if restyled else motion.schedule.interval
    numbers |= {"interval": [interval]} if layout.has_inbetweens else {}
    for layer, (style, last) in zip(LAYERS, pairs, strict=False):
        arrays[f"{layer}style"] = style.vector[None]
        weight = controls.history_weight(SETTLING_PACE if seen.settle else interval) * _similarity(
            style, last
        )
        numbers[f"{layer}history_weight"] = [weight]
    if motion.flow is not None:
        arrays["flow"] = motion.flow
    elif layout.assisted:
        arrays["flow"] = np.zeros((1, 2, *layout.flow_size), np.float32)
    if spec.mask:
        numbers["region"] = region
    if seen.mask is not None:
        arrays["mask"] = np.ascontiguousarray(seen.mask)[None, None]
    planes = {
        name: np.ascontiguousarray(plane, layout.plane_type).reshape(shape)
        for (name, shape), plane in zip(layout.plane_shapes.items(), seen.planes, strict=True)
    }
    inputs = planes | arrays | {name: np.array(x, np.float32) for name, x in numbers.items()}
    return inputs if motion.schedule.is_keyframe or restyled else as_inbetween(inputs)


def as_inbetween(inputs: Arrays) -> Arrays:
    """Without what only the generators need."""
    return {
        k: v for k, v in inputs.items() if not k.endswith(("style", "history_weight", "interval"))
    }


def is_keyframe(inputs: Iterable[str]) -> bool:
    """An inbetween's inputs have no style."""
    return "style" in inputs


def blank_state_of(shapes: Mapping[str, Sequence[int]], spec: StepSpec) -> Arrays:
    """Zeros for a compiled engine's state, from the shapes of its tensors by name."""
    returned = {name.removeprefix(NEW) for name in shapes if name.startswith(NEW)}
    names = sorted(returned - set(spec.layout.result_shapes))
    return {name: np.zeros(shapes[NEW + name], np.float32) for name in names}


def check_finite(state: Iterable[np.ndarray]) -> None:
    """Bytes cannot show a NaN, but the state keeps one for ever."""
    if not all(np.isfinite(array).all() for array in state):
        raise EngineError("the network gives NaN or infinity")
