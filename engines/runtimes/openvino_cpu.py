"""The `openvino` engine: the frame graph on the CPU, with INT8, bf16 or FP32 convolutions."""

import io
import os
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from engines.errors import EngineError
from engines.layout import FAST, Layout
from engines.ports import Arrays, blank_state, output_name
from engines.runtimes import Runtime, Stream
from engines.style import Style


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
        from engines.export import export_graph
        from engines.precision import to_bf16, to_int8

        graph = export_graph(style, layout)
        if precision == "int8":
            graph = to_int8(graph, style.network.int8_ranges)
        elif precision == "bf16":
            graph = to_bf16(graph)
        return graph.SerializeToString()

    def build(self, style: Style, layout: Layout, precision: str) -> bytes:
        from engines.export import export_reuse

        graphs, built = [self.onnx(style, layout, precision)], io.BytesIO()
        if layout.quality == FAST:
            graphs.append(export_reuse(style, layout).SerializeToString())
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
        with _explained(), zipfile.ZipFile(io.BytesIO(built)) as archive:
            blobs = map(archive.read, archive.namelist())
            models = [self._core.import_model(blob, "CPU", settings) for blob in blobs]
        return lambda: _Stream(self._ov, models, style, layout)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise EngineError(str(error).strip().splitlines()[-1]) from error


class _Stream(Stream):
    def __init__(self, ov: Any, models: list[Any], style: Style, layout: Layout) -> None:
        self._ov, self._shapes = ov, layout.plane_shapes
        self._plane_type, self.reuses = layout.plane_type, len(models) > 1
        self._requests = [
            (model.create_infer_request(), {n for port in model.inputs for n in port.names})
            for model in models
        ]
        # Two copies of the state take turns as input and output, so it is never copied.
        self._state, self._next_state = blank_state(style, layout), blank_state(style, layout)

    def __call__(self, inputs: Arrays) -> list[np.ndarray]:
        request, names = self._requests["style" not in inputs]
        planes = {name: np.empty(shape, self._plane_type) for name, shape in self._shapes.items()}
        new = {name: array for name, array in self._next_state.items() if name in names}
        for name, array in (planes | new).items():
            request.set_tensor(output_name(name), self._ov.Tensor(array, shared_memory=True))
        given = {name: array for name, array in (inputs | self._state).items() if name in names}
        request.infer(given, share_inputs=True, share_outputs=True)
        for name, array in new.items():
            self._state[name], self._next_state[name] = array, self._state[name]
        return list(planes.values())

    def state(self) -> Arrays:
        return self._state
