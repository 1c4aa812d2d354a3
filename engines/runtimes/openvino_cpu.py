"""The `openvino` engine: the step on the CPU, with its convolutions in the fastest precision."""

import io
import os
import platform
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

from engines.arrays import Arrays
from engines.errors import EngineError, UnfitEngineError
from engines.runtimes import Runtime, Stream
from engines.runtimes.assisted import AssistedStream, Model, assisted_graphs, bundled, unbundled
from engines.step.spec import StepSpec

if TYPE_CHECKING:
    import onnx

X86 = "x86_64", "AMD64"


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


@contextmanager
def _explained(kind: type[EngineError] = EngineError) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise kind(str(error).strip().splitlines()[-1]) from error


class OpenVinoRuntime(Runtime):
    """An engine is one compiled model for keyframes, and perhaps another for inbetweens."""

    target = "CPU"  # OpenVINO's name for the device
    wanted_precisions: tuple[str, ...] = "int8", "bf16", "fp16", "fp32"

    def __init__(self) -> None:
        self._ov = openvino = import_openvino()
        self._core, self._just_built = openvino_core(), dict[bytes, list[Any]]()
        try:
            offered = self._core.get_property(self.target, "OPTIMIZATION_CAPABILITIES")
            self.device = self._core.get_property(self.target, "FULL_DEVICE_NAME").strip()
        except RuntimeError as error:
            raise EngineError(f"OpenVINO finds no {self.target} that it can use") from error
        self.precisions = tuple(name for name in self.wanted_precisions if name.upper() in offered)
        self.library = f"OpenVINO {openvino.get_version()}"
        # Arm lists INT8 too, but only simulates it.
        self.knows_fastest = self.target == "CPU" and platform.machine() in X86

    def _settings(self, precision: str) -> dict[str, object]:
        """Loading needs these too: an exported model does not remember them."""
        return {
            # "dynamic" keeps the graph's own types. The default would put the pixels and the
            # sampling grid in 16 bits.
            "INFERENCE_PRECISION_HINT": "dynamic" if precision in ("bf16", "fp16") else "f32",
            "PERFORMANCE_HINT": "LATENCY",
            # Pinned threads cannot step aside for the decoder and the encoder.
            "ENABLE_CPU_PINNING": False,
            "INFERENCE_NUM_THREADS": self.threads,
        }

    def _tuned(self, graph: "onnx.ModelProto") -> bytes:
        from engines.compile.pooling import with_faster_pooling

        return (with_faster_pooling(graph) if self.target == "CPU" else graph).SerializeToString()

    def onnx(self, spec: StepSpec, precision: str, *, free_size: bool = False) -> bytes:
        from engines.compile.export import export_step
        from engines.compile.precision import lowered

        graph = export_step(spec, fp16=precision == "fp16", free_size=free_size)
        return self._tuned(lowered(graph, spec, precision))

    def build(self, spec: StepSpec, precision: str) -> bytes:
        def compiled(graph: "onnx.ModelProto") -> Any:
            model = self._core.read_model(self._tuned(graph))
            return self._core.compile_model(model, self.target, self._settings(precision))

        def exported(model: Any) -> bytes:
            model.export_model(blob := io.BytesIO())
            return blob.getvalue()

        graphs = assisted_graphs(spec, precision)
        with _explained(), ThreadPoolExecutor() as pool:
            models = list(pool.map(compiled, graphs))
            built = bundled(map(exported, models))
        self._just_built = {built: models}
        return built

    def _model(self, compiled: Any) -> Model:
        request, tensor = compiled.create_infer_request(), self._ov.Tensor

        def run(given: Arrays, results: Arrays) -> None:
            for name, array in results.items():
                request.set_tensor(name, tensor(array, shared_memory=True))
            request.infer(given, share_inputs=True, share_outputs=True)

        shapes = {name: tuple(port.shape) for port in compiled.outputs for name in port.names}
        # A port also takes the name of whatever merely passes it on.
        return Model([name for port in compiled.inputs for name in port.names], shapes, run)

    def _imported(self, built: bytes, precision: str) -> list[Any]:
        def imported(blob: bytes) -> Any:
            return self._core.import_model(blob, self.target, self._settings(precision))

        with _explained(UnfitEngineError), ThreadPoolExecutor() as pool:
            return list(pool.map(imported, unbundled(built)))

    def load(self, built: bytes, spec: StepSpec, precision: str) -> Callable[[], Stream]:
        compiled = self._just_built.pop(built, None) or self._imported(built, precision)
        return lambda: AssistedStream(list(map(self._model, compiled)), spec)
