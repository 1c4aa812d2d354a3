"""The `openvino` engine: the step on the CPU, with INT8, bf16 or FP32 convolutions."""

import io
import os
import zipfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from engines.arrays import Arrays
from engines.errors import EngineError, UnfitEngineError
from engines.runtimes import HostStream, Runtime, Stream
from engines.step.assistance import WARPED_STATE, Warper, in_pixels, in_planes, warped_name
from engines.step.ports import NEW, blank_state_of, is_keyframe
from engines.step.spec import StepSpec

if TYPE_CHECKING:
    import onnx


def _settings(precision: str) -> dict[str, object]:
    """Loading needs these too: an exported model does not remember them."""
    return {
        # "dynamic" keeps the graph's own types. The default would put the pixels and the
        # sampling grid in bf16.
        "INFERENCE_PRECISION_HINT": "dynamic" if precision == "bf16" else "f32",
        "PERFORMANCE_HINT": "LATENCY",
        # Pinned threads cannot step aside for the decoder and the encoder.
        "ENABLE_CPU_PINNING": False,
    }


def _lowered(graph: "onnx.ModelProto", spec: StepSpec, precision: str) -> bytes:
    from engines.compile.pooling import with_faster_pooling
    from engines.compile.precision import ranges_of, to_bf16, to_int8

    if precision == "int8":
        graph = to_int8(graph, ranges_of(spec))
    elif precision == "bf16":
        graph = to_bf16(graph)
    return with_faster_pooling(graph).SerializeToString()


def import_openvino() -> Any:
    """The module, with its telemetry off."""
    os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"  # or the import itself reports home
    try:
        import openvino
    except ImportError as error:
        raise EngineError(f"{error}; get it with `pip install openvino`") from error
    return openvino


@cache
def openvino_core() -> Any:
    """One for the whole process.

    Each core swaps in a signal stack of its own. Destroyed out of order, they leave a freed one in
    place, and the next Ctrl-C is a segmentation fault.
    """
    return import_openvino().Core()


class OpenVinoRuntime(Runtime):
    """An engine is one compiled model for keyframes, and perhaps another for inbetweens."""

    def __init__(self) -> None:
        self._ov = openvino = import_openvino()
        self._core = openvino_core()
        offered = self._core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        self.precisions = tuple(
            name for name in ("int8", "bf16", "fp32") if name.upper() in offered
        )
        self.device = self._core.get_property("CPU", "FULL_DEVICE_NAME").strip()
        self.library = f"OpenVINO {openvino.get_version()}"

    def onnx(self, spec: StepSpec, precision: str, *, free_size: bool = False) -> bytes:
        from engines.compile.export import export_step

        return _lowered(export_step(spec, free_size=free_size), spec, precision)

    def build(self, spec: StepSpec, precision: str) -> bytes:
        from engines.compile.export import export_assisted

        graphs, built = [_lowered(export_assisted(spec), spec, precision)], io.BytesIO()
        if spec.layout.has_inbetweens:
            graphs.append(_lowered(export_assisted(spec, inbetween=True), spec, "fp32"))
        with _explained(), zipfile.ZipFile(built, "w") as archive:
            for number, graph in enumerate(graphs):
                model = self._core.compile_model(
                    self._core.read_model(graph), "CPU", _settings(precision)
                )
                model.export_model(blob := io.BytesIO())
                archive.writestr(str(number), blob.getvalue())
        return built.getvalue()

    def load(self, built: bytes, spec: StepSpec, precision: str) -> Callable[[], Stream]:
        settings = _settings(precision) | {"INFERENCE_NUM_THREADS": self.threads}
        with zipfile.ZipFile(io.BytesIO(built)) as archive:
            blobs = list(map(archive.read, archive.namelist()))
        with _explained(UnfitEngineError), ThreadPoolExecutor() as pool:
            models = list(pool.map(lambda x: self._core.import_model(x, "CPU", settings), blobs))
        return lambda: _Stream(self._ov, models, spec)


@contextmanager
def _explained(kind: type[EngineError] = EngineError) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise kind(str(error).strip().splitlines()[-1]) from error


class _Stream(HostStream):
    def __init__(self, ov: Any, models: list[Any], spec: StepSpec) -> None:
        self._ov, self._layout, self._warp = ov, spec.layout, Warper(spec.layout)
        self._requests = [
            (model.create_infer_request(), _shapes(model.inputs), _shapes(model.outputs))
            for model in models
        ]
        self._state, self._spare = (blank_state_of(self._requests[0][2], spec) for _ in range(2))

    def __call__(self, inputs: Arrays) -> list[np.ndarray]:
        request, taken, returned = self._requests[0 if is_keyframe(inputs) else 1]
        given, layout = in_planes(inputs), self._layout
        planes = {
            name: np.empty(returned[NEW + name], layout.plane_type) for name in layout.result_shapes
        }
        state, spare = self._state, self._spare
        # The model reads the spare buffers, and writes the state's.
        warped = [name for name in WARPED_STATE if warped_name(name) in taken]
        positions = self._warp.positions(inputs["flow"]) if warped else np.empty(0)
        for name in state:
            if name in warped:
                self._warp(name, state[name], positions, spare[name])
            elif NEW + name in returned:
                state[name], spare[name] = spare[name], state[name]
        given = given | {
            warped_name(name) if name in warped else name: spare[name] for name in spare
        }
        for name, array in (planes | state).items():
            if NEW + name in returned:
                request.set_tensor(NEW + name, self._ov.Tensor(array, shared_memory=True))
        request.infer(
            {k: v for k, v in given.items() if k in taken}, share_inputs=True, share_outputs=True
        )
        return [in_pixels(array) if name == "rgb" else array for name, array in planes.items()]


def _shapes(ports: Any) -> dict[str, tuple[int, ...]]:
    return {name: tuple(port.shape) for port in ports for name in port.names}
