"""CUDA graphs through the driver's own library, because PyCUDA does not offer them."""

import weakref
from collections.abc import Callable
from ctypes import byref, c_int, c_ulonglong, c_void_p

from engines.errors import EngineError
from engines.runtimes import nvidia

THREAD_LOCAL = 1  # CU_STREAM_CAPTURE_MODE_THREAD_LOCAL: the decoder may use CUDA on its own thread


def _call(function: str, *arguments: object) -> None:
    if status := getattr(nvidia.driver(), function)(*arguments):
        raise EngineError(f"{function} failed with CUDA error {status}")


class CudaGraph:
    """Work that was enqueued once, to be launched again by one call. It needs a current context."""

    def __init__(self, enqueue: Callable[[], None], stream: int) -> None:
        """Capture what `enqueue` puts on the CUDA stream with this handle. None of it runs yet."""
        graph, self._executable = c_void_p(), c_void_p()
        _call("cuStreamBeginCapture_v2", c_void_p(stream), c_int(THREAD_LOCAL))
        try:
            try:
                enqueue()
            finally:
                _call("cuStreamEndCapture", c_void_p(stream), byref(graph))
            _call("cuGraphInstantiateWithFlags", byref(self._executable), graph, c_ulonglong(0))
        finally:
            if graph:
                _call("cuGraphDestroy", graph)
        weakref.finalize(self, nvidia.driver().cuGraphExecDestroy, self._executable).atexit = False

    def launch(self, stream: int) -> None:
        _call("cuGraphLaunch", self._executable, c_void_p(stream))
