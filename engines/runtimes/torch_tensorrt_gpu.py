"""The `torch-tensorrt` engine: the frame graph compiled by Torch-TensorRT."""

import io
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from engines.compile.probe import example_inputs
from engines.errors import EngineError
from engines.layout import Layout
from engines.runtimes import Stream
from engines.runtimes.cuda import CudaRuntime
from engines.runtimes.overlap import GpuStream
from engines.styles.file import Style


class TorchTensorRtRuntime(CudaRuntime):
    """The planes go in as FP32, because Torch-TensorRT converts few operators on uint8."""

    compiles = True

    def __init__(self) -> None:
        super().__init__()
        try:
            self._compiler = import_module("torch_tensorrt")  # this also registers its operators
        except (ImportError, OSError) as error:
            advice = "in the checkout, `pip install '.[torch-tensorrt]'`"
            raise EngineError(f"{error}; {advice}") from error
        self.library = f"Torch-TensorRT {self._compiler.__version__} with {self.library}"

    def build(self, style: Style, layout: Layout, precision: str) -> bytes:
        import torch

        arrays = example_inputs(style, layout).values()
        with self._gpu.active(), tempfile.TemporaryDirectory() as folder:
            graph = self._gpu.frame_graph(style, layout, precision)
            example = tuple(
                torch.tensor(array, device=self._gpu.device).float() for array in arrays
            )
            graph(*example)  # so that the resampler's tables are real tensors, not traced ones
            compiled = self._compiler.dynamo.compile(
                torch.export.export(graph, example),
                arg_inputs=example,
                truncate_double=True,
                # Its default is in the temporary folder that all users share.
                timing_cache_path=str(Path(folder, "timings")),
            )
            path = Path(folder, "graph.pt2")
            self._compiler.save(compiled, str(path), arg_inputs=example)
            return path.read_bytes()

    def load(
        self, built: bytes, style: Style, layout: Layout, precision: str
    ) -> Callable[[], Stream]:
        import torch

        def open_stream() -> Stream:
            # Loaded for each stream, because a module has one TensorRT execution context.
            with self._gpu.active():
                module = torch.export.load(io.BytesIO(built)).module()

            def run(*inputs: Any) -> Sequence[Any]:
                return module(*(tensor.float() for tensor in inputs))

            return GpuStream(self._gpu, partial(self._gpu.bind, run), style, layout)

        return open_stream
