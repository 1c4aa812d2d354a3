"""What the engines share that keep their state on the host, and have OpenCV assist their step."""

import io
import zipfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from engines.arrays import Arrays
from engines.runtimes import HostStream
from engines.step.assistance import WARPED_STATE, Warper, in_pixels, in_planes, warped_name
from engines.step.ports import NEW, blank_state_of, is_keyframe
from engines.step.spec import StepSpec
from engines.tracing import without_torch

if TYPE_CHECKING:
    import onnx


@dataclass(frozen=True)
class Model:
    """One loaded graph, for one stream."""

    inputs: Sequence[str]
    outputs: Mapping[str, Sequence[int]]  # their shapes
    run: Callable[[Arrays, Arrays], None]  # reads the first arrays, and fills the second


def _exported(spec: StepSpec, precision: str) -> "list[onnx.ModelProto]":
    from engines.compile.export import export_assisted
    from engines.compile.precision import lowered

    graphs = [lowered(export_assisted(spec, fp16=precision == "fp16"), spec, precision)]
    return (
        [*graphs, export_assisted(spec, inbetween=True)] if spec.layout.has_inbetweens else graphs
    )


def assisted_graphs(spec: StepSpec, precision: str) -> "list[onnx.ModelProto]":
    """One for keyframes, and perhaps another for inbetweens."""
    if spec.needs_torch:
        return _exported(spec, precision)
    return without_torch(_exported, spec, precision)


def bundled(parts: Iterable[bytes]) -> bytes:
    """An engine's models, as one entry for the cache."""
    with zipfile.ZipFile(bundle := io.BytesIO(), "w") as archive:
        for number, part in enumerate(parts):
            archive.writestr(str(number), part)
    return bundle.getvalue()


def unbundled(bundle: bytes) -> list[bytes]:
    """The models again, in their order."""
    with zipfile.ZipFile(io.BytesIO(bundle)) as archive:
        return list(map(archive.read, archive.namelist()))


class AssistedStream(HostStream):
    """Runs the models of `assisted_graphs`."""

    def __init__(self, models: Sequence[Model], spec: StepSpec) -> None:
        self._models, self._layout, self._warp = models, spec.layout, Warper(spec.layout)
        self._state, self._spare = (blank_state_of(models[0].outputs, spec) for _ in range(2))

    def __call__(self, inputs: Arrays) -> list[np.ndarray]:
        model, layout = self._models[0 if is_keyframe(inputs) else 1], self._layout
        planes = {
            name: np.empty(model.outputs[NEW + name], layout.plane_type)
            for name in layout.result_shapes
        }
        state, spare = self._state, self._spare
        # The model reads the spare buffers, and writes the state's.
        warped = [name for name in WARPED_STATE if warped_name(name) in model.inputs]
        positions = self._warp.positions(inputs["flow"]) if warped else np.empty(0)
        for name in state:
            if name in warped:
                self._warp(name, state[name], positions, spare[name])
            elif NEW + name in model.outputs:
                state[name], spare[name] = spare[name], state[name]
        given = in_planes(inputs) | {
            warped_name(name) if name in warped else name: spare[name] for name in spare
        }
        model.run(
            {name: array for name, array in given.items() if name in model.inputs},
            {NEW + k: v for k, v in (planes | state).items() if NEW + k in model.outputs},
        )
        return [in_pixels(array) if name == "rgb" else array for name, array in planes.items()]
