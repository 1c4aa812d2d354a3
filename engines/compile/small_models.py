"""Networks that run beside the step, on the CPU."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from engines.architectures import module_of, needs_torch
from engines.compile.cache import Entry, entry_path, read_entry, write_entry
from engines.compile.sources import code_digest
from engines.runtimes.openvino_cpu import openvino_core
from engines.styles.file import Style
from engines.tracing import without_torch

if TYPE_CHECKING:
    import onnx

Model = Callable[[np.ndarray], np.ndarray]
type Export = Callable[[Style], onnx.ModelProto]

_loaded: dict[Path, Model] = {}


def small_model(style: Style, export: Export, threads: int = 0) -> Model:
    """From a picture in bytes, H×W×3, to the network's output. Any thread may call it."""
    code = code_digest(
        "engines.compile.export",
        "engines.tracing.stand_in",
        module_of(style.network.architecture),
        export.__module__,
    )
    path = entry_path(style.network.weights_digest, code, kind="model")
    if path not in _loaded:
        _loaded[path] = _load(path, style, export, threads)
    return _loaded[path]


def _load(path: Path, style: Style, export: Export, threads: int) -> Model:
    if (entry := read_entry(path)) is None:
        graph = (
            export(style)
            if needs_torch(style.network.architecture)
            else without_torch(export, style)
        )
        write_entry(path, entry := Entry(graph.SerializeToString(), {}))
    core = openvino_core()
    settings = {"INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False}
    settings["INFERENCE_NUM_THREADS"] = threads
    compiled = core.compile_model(core.read_model(entry.built), "CPU", settings)
    idle = [compiled.create_infer_request()]

    def run(rgb: np.ndarray) -> np.ndarray:
        try:
            request = idle.pop()
        except IndexError:
            request = compiled.create_infer_request()
        result = request.infer([rgb.transpose(2, 0, 1)[None] / np.float32(255)])[0][0]
        idle.append(request)
        return result

    return run
