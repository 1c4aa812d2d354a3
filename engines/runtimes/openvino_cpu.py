"""The `openvino` engine: the frame graph on the CPU, with INT8, bf16 or FP32 convolutions."""

import io
import os
import zipfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from engines.errors import EngineError, UnfitEngineError
from engines.layout import HISTORY_CHANNELS, Layout
from engines.runtimes import Runtime, Stream
from engines.step.assistant import Mover, in_pixels, in_planes
from engines.step.ports import Arrays, blank_state, output_name
from engines.styles.file import Style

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


def _lowered(graph: "onnx.ModelProto", style: Style, precision: str) -> bytes:
    from engines.compile.precision import to_bf16, to_int8

    if precision == "int8":
        graph = to_int8(graph, style.network.int8_ranges)
    elif precision == "bf16":
        graph = to_bf16(graph)
    return graph.SerializeToString()


def import_openvino() -> Any:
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
    def __init__(self) -> None:
        self._ov = openvino = import_openvino()
        self._core = openvino_core()
        offered = self._core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        self.precisions = tuple(
            name for name in ("int8", "bf16", "fp32") if name.upper() in offered
        )
        self.device = self._core.get_property("CPU", "FULL_DEVICE_NAME").strip()
        self.library = f"OpenVINO {openvino.get_version()}"

    def onnx(self, style: Style, layout: Layout, precision: str) -> bytes:
        from engines.compile.export import export_graph

        return _lowered(export_graph(style, layout), style, precision)

    def build(self, style: Style, layout: Layout, precision: str) -> bytes:
        from engines.compile.export import export_assisted

        graphs, built = [_lowered(export_assisted(style, layout), style, precision)], io.BytesIO()
        if layout.reuses:
            graphs.append(export_assisted(style, layout, reusing=True).SerializeToString())
        with _explained(), zipfile.ZipFile(built, "w") as archive:
            for number, graph in enumerate(graphs):
                model = self._core.compile_model(
                    self._core.read_model(graph), "CPU", _settings(precision)
                )
                model.export_model(blob := io.BytesIO())
                archive.writestr(str(number), blob.getvalue())
        return built.getvalue()

    def load(
        self, built: bytes, style: Style, layout: Layout, precision: str
    ) -> Callable[[], Stream]:
        settings = _settings(precision) | {"INFERENCE_NUM_THREADS": self.threads}
        with zipfile.ZipFile(io.BytesIO(built)) as archive:
            blobs = list(map(archive.read, archive.namelist()))
        with _explained(UnfitEngineError), ThreadPoolExecutor() as pool:
            models = list(pool.map(lambda x: self._core.import_model(x, "CPU", settings), blobs))
        return lambda: _Stream(self._ov, models, style, layout)


@contextmanager
def _explained(kind: type[EngineError] = EngineError) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise kind(str(error).strip().splitlines()[-1]) from error


class _Stream(Stream):
    def __init__(self, ov: Any, models: list[Any], style: Style, layout: Layout) -> None:
        self._ov, self._planes, self._move = ov, list(layout.plane_shapes), Mover(layout)
        self._requests = [
            (model.create_infer_request(), {n for port in model.inputs for n in port.names})
            for model in models
        ]
        self._state = blank_state(style, layout)
        self._moved = np.zeros_like(self._state["history"])

    def __call__(self, inputs: Arrays) -> list[np.ndarray]:
        request, names = self._requests[reusing := "style" not in inputs]
        needed = self._moved[0] if reusing else self._moved[0, :HISTORY_CHANNELS]
        self._move(self._state["history"][0], inputs["flow"][0], needed)
        given = in_planes(inputs) | {"history": self._moved}
        new = {name: np.empty_like(given[name]) for name in self._planes}
        if not reusing:
            given["statistics"] = self._state["statistics"].copy()
        for name, array in (new | self._state).items():
            if name in names:
                request.set_tensor(output_name(name), self._ov.Tensor(array, shared_memory=True))
        request.infer(
            {k: v for k, v in given.items() if k in names}, share_inputs=True, share_outputs=True
        )
        return [in_pixels(array) if name == "rgb" else array for name, array in new.items()]

    def state(self) -> Arrays:
        return self._state
