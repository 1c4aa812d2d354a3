"""The first GPU, through PyCUDA."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from engines.errors import EngineError, GpuMemoryError
from engines.runtimes import nvidia


class PyCudaGpu:
    """A `Gpu`, in the first card's primary context."""

    def __init__(self, driver: Any) -> None:
        self._cuda = driver
        driver.init()
        device = driver.Device(0)
        self.name: str = device.name()
        self._context = device.retain_primary_context()  # the one that torch and TensorRT use

    @contextmanager
    def active(self) -> Iterator[None]:
        try:
            # Pushed for each use, because PyCUDA aborts if a thread ends with a context pushed.
            self._context.push()
            try:
                yield
            except self._cuda.MemoryError as error:
                raise GpuMemoryError(self.free_bytes()) from error
            finally:
                self._context.pop()
        except self._cuda.Error as error:
            raise EngineError(str(error)) from error

    def free_bytes(self) -> int:
        return self._cuda.mem_get_info()[0]

    def pinned(self, size: int) -> np.ndarray:
        return self._cuda.pagelocked_empty(size, np.uint8)

    def allocate(self, size: int) -> Any:
        return self._cuda.mem_alloc(size)

    def new_queue(self) -> Any:
        return self._cuda.Stream()

    def new_event(self) -> Any:
        return self._cuda.Event(self._cuda.event_flags.DISABLE_TIMING)

    def wait(self, queue: Any, event: Any) -> None:
        queue.wait_for_event(event)

    def upload(self, memory: Any, host: np.ndarray, queue: Any) -> None:
        self._cuda.memcpy_htod_async(memory, host, queue)

    def download(self, host: np.ndarray, memory: Any, queue: Any) -> None:
        self._cuda.memcpy_dtoh_async(host, memory, queue)


@cache  # releasing the context would take every engine with it
def open_gpu() -> PyCudaGpu:
    """The process's one `PyCudaGpu`. Raises EngineError, with advice, if there can be none."""
    if not nvidia.has_gpu():
        raise EngineError(nvidia.NO_GPU)
    try:
        driver = import_module("pycuda.driver")
    except ImportError as error:
        raise EngineError(f"{error}; get it with `pip install pycuda`") from error
    try:
        return PyCudaGpu(driver)
    except driver.Error as error:
        raise EngineError(str(error)) from error
