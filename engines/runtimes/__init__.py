"""The interface that every engine shares. Each runtime imports its vendor's library lazily."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from engines.errors import UsageError
from engines.layout import Layout
from engines.step.ports import Arrays
from engines.styles.file import Style


class Stream(ABC):
    """Paints one stream's frames in order, and holds its state."""

    @abstractmethod
    def __call__(self, inputs: Arrays) -> list[np.ndarray]:
        """Paint a frame. The planes returned are the caller's."""

    def paint_all(self, frames: Iterable[Arrays]) -> Iterator[list[np.ndarray]]:
        """May read a few frames ahead, to keep a device busy."""
        return map(self, frames)

    @abstractmethod
    def state(self) -> Arrays: ...


@dataclass(frozen=True)
class Engine:
    """A frame graph that is ready to run, for any number of streams."""

    name: str
    precision: str
    layout: Layout
    open_stream: Callable[[], Stream]


class Runtime(ABC):
    """Makes engines. Its constructor raises EngineError if it cannot even build one here."""

    on_gpu = False
    compiles = True  # otherwise there is nothing to build ahead of time
    portable = False  # whether what it builds serves other devices too
    threads = 0  # of the CPU, for engines loaded from now on; 0 for all
    obstacle: str | None = None  # why it can build but not run
    library: str  # with its version
    device: str
    precisions: tuple[str, ...]  # those that work here, in order of preference

    def onnx(self, style: Style, layout: Layout, precision: str) -> bytes:
        """The whole graph, as `streamer compile` writes it."""
        raise UsageError("only the tensorrt and openvino engines start from an ONNX file")

    def build(self, style: Style, layout: Layout, precision: str) -> bytes:
        """Do the slow part, and return what the cache should keep."""
        return b""

    @abstractmethod
    def load(
        self, built: bytes, style: Style, layout: Layout, precision: str
    ) -> Callable[[], Stream]: ...
