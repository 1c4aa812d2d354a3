"""The `tensorrt` engine: TensorRT 10 or 11, or TensorRT-RTX, run through PyCUDA.

Networks are strongly typed, so the ONNX graph alone decides each layer's precision.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

from engines.compile.cache import Entry, entry_path, read_entry, write_entry
from engines.errors import EngineError, GpuMemoryError
from engines.layout import Layout
from engines.runtimes import Runtime, Stream
from engines.runtimes.overlap import GpuStream, Launch, Places
from engines.runtimes.pycuda_gpu import open_gpu
from engines.styles.file import Style

log = logging.getLogger(__name__)

Result = TypeVar("Result")
RTX = "tensorrt_rtx"
ADVICE = "in the checkout, `pip install '.[tensorrt]'`, or '.[tensorrt-rtx]' for an RTX card"


@cache  # TensorRT keeps its first logger for the life of the process
def _logger(trt: Any) -> Any:
    class Logger(trt.ILogger):
        def __init__(self) -> None:
            trt.ILogger.__init__(self)
            self.errors: list[str] = []

        def log(self, severity: Any, message: str) -> None:
            log.debug("%s", message)
            if severity in (trt.ILogger.ERROR, trt.ILogger.INTERNAL_ERROR):
                self.errors.append(" ".join(message.split()))

    return Logger()


class TensorRtRuntime(Runtime):
    on_gpu, precisions = True, ("fp16", "int8", "fp32")

    def __init__(self) -> None:
        self.device = "no device"
        try:
            self.device = open_gpu().name
        except EngineError as error:
            self.obstacle = str(error)
        # Only TensorRT-RTX builds without a card: it compiles its kernels when they are loaded.
        for module in [RTX] if self.obstacle else ["tensorrt", RTX]:
            try:
                self._trt = import_module(module)
                break
            except ImportError as error:
                log.debug("%s", error)
        else:
            raise EngineError(f"{self.obstacle or 'TensorRT cannot be imported'}; {ADVICE}")
        self.portable = module == RTX
        self.library = f"TensorRT{'-RTX' * self.portable} {self._trt.__version__}"
        self._logger = _logger(self._trt)

    def _active(self) -> AbstractContextManager[None]:
        self._logger.errors.clear()
        return nullcontext() if self.obstacle else open_gpu().active()

    def _sure(self, result: Result, action: str) -> Result:
        """TensorRT fails by returning None or False, and tells only its logger why."""
        if result is not None and result is not False:
            return result
        errors = self._logger.errors
        if not self.obstacle and "outofmemory" in "".join(errors).lower().replace(" ", ""):
            raise GpuMemoryError(open_gpu().free_bytes())
        raise EngineError(": ".join([f"TensorRT could not {action}", *errors[-1:]]))

    def onnx(self, style: Style, layout: Layout, precision: str) -> bytes:
        from engines.compile.export import export_graph
        from engines.compile.precision import to_int8

        graph = export_graph(style, layout, fp16=precision == "fp16")
        if precision == "int8":
            graph = to_int8(graph, style.network.int8_ranges, signed=True)
        return graph.SerializeToString()

    def build(self, style: Style, layout: Layout, precision: str) -> bytes:
        trt, graph = self._trt, self.onnx(style, layout, precision)
        with self._active():
            builder = trt.Builder(self._logger)
            strongly_typed = 1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED)
            network = builder.create_network(strongly_typed)
            parser = trt.OnnxParser(network, self._logger)
            self._sure(parser.parse(graph), "read the graph")
            config = builder.create_builder_config()
            with nullcontext() if self.portable else self._with_timings(config):
                plan = builder.build_serialized_network(network, config)
                return bytes(self._sure(plan, "build the engine"))

    @contextmanager
    def _with_timings(self, config: Any) -> Iterator[None]:
        """Keeps TensorRT's timings of its kernels, so that the next build is shorter."""
        path = entry_path(self.library, self.device, kind="timings")
        known = read_entry(path)
        timings = config.create_timing_cache(known.built if known else b"")
        config.set_timing_cache(timings, ignore_mismatch=False)
        yield
        write_entry(path, Entry(bytes(timings.serialize()), {}))

    def load(
        self, built: bytes, style: Style, layout: Layout, precision: str
    ) -> Callable[[], Stream]:
        with self._active():
            runtime = self._trt.Runtime(self._logger)
            engine = self._sure(runtime.deserialize_cuda_engine(built), "load the engine")
        key = self.library, self.device, style.network.digest, layout, precision

        def open_stream() -> Stream:
            with self._active():
                if self.portable:
                    context, *owners = self._start_rtx(engine, entry_path(*key, kind="kernels"))
                else:
                    context, owners = engine.create_execution_context(), []
                self._sure(context, "start the engine")
            session = _Session(context, (owners, engine, runtime), self._sure)
            return GpuStream(open_gpu(), session.bind, style, layout)

        return open_stream

    def _start_rtx(self, engine: Any, path: Path) -> tuple[Any, ...]:
        """TensorRT-RTX times nothing. What it keeps is the kernels that it compiles here."""
        config, known = engine.create_runtime_config(), read_entry(path)
        kernels = config.create_runtime_cache()
        reused = known is not None and kernels.deserialize(known.built)
        config.set_runtime_cache(kernels)
        context = engine.create_execution_context(config)
        if context is not None and not reused:
            write_entry(path, Entry(bytes(kernels.serialize()), {}))
        return context, config, kernels


class _Session:
    """One stream's execution context."""

    def __init__(self, context: Any, owners: object, sure: Callable[[bool, str], bool]) -> None:
        self._context, self._sure = context, sure
        self._owners = owners  # they must outlive the context

    def bind(self, inputs: Places, outputs: Places) -> Launch:
        addresses = {name: int(at.memory) + at.offset for name, at in (inputs | outputs).items()}

        def launch(queue: Any) -> None:
            for name, address in addresses.items():
                self._sure(self._context.set_tensor_address(name, address), "find a tensor")
            self._sure(self._context.execute_async_v3(queue.handle), "run the engine")

        return launch
