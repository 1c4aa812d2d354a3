"""The `openvino` engine: the frame graph on the CPU, with INT8, bf16 or FP32 convolutions."""

import io
import os
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from engines.errors import EngineError
from engines.layout import Layout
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
        graph, built = self.onnx(style, layout, precision), io.BytesIO()
        try:
            model = self._core.read_model(graph)
            self._core.compile_model(model, "CPU", _settings(precision)).export_model(built)
        except RuntimeError as error:
            raise EngineError(_last_line(error)) from error
        return built.getvalue()

    def load(
        self, built: bytes, style: Style, layout: Layout, precision: str
    ) -> Callable[[], Stream]:
        settings = _settings(precision) | {"INFERENCE_NUM_THREADS": self.threads}
        try:
            model = self._core.import_model(built, "CPU", settings)
        except RuntimeError as error:
            raise EngineError(_last_line(error)) from error
        return lambda: _Stream(self._ov, model, style, layout)


def _last_line(error: Exception) -> str:
    return str(error).strip().splitlines()[-1]


class _Stream(Stream):
    def __init__(self, ov: Any, model: Any, style: Style, layout: Layout) -> None:
        self._ov, self._shapes = ov, layout.plane_shapes
        self._plane_type = layout.plane_type
        self._request = model.create_infer_request()
        # Two copies of the state take turns as input and output, so it is never copied.
        self._state, self._next_state = blank_state(style, layout), blank_state(style, layout)

    def __call__(self, inputs: Arrays) -> list[np.ndarray]:
        planes = {name: np.empty(shape, self._plane_type) for name, shape in self._shapes.items()}
        for name, array in (planes | self._next_state).items():
            self._request.set_tensor(output_name(name), self._ov.Tensor(array, shared_memory=True))
        self._request.infer(inputs | self._state, share_inputs=True, share_outputs=True)
        self._state, self._next_state = self._next_state, self._state
        return list(planes.values())

    def state(self) -> Arrays:
        return self._state
