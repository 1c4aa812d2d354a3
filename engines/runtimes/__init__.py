"""The interface that every engine shares. Each runtime imports its vendor's library lazily."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from engines.arrays import Arrays
from engines.errors import UsageError
from engines.layout import Layout
from engines.step.spec import StepSpec


class Stream(ABC):
    """Runs the step on one stream's frames, in order. It carries the state, and never reads it."""

    @abstractmethod
    def __call__(self, inputs: Arrays) -> list[np.ndarray]:
        """Stylize a frame. The planes returned are the caller's."""

    def run_all(self, frames: Iterable[Arrays]) -> Iterator[list[np.ndarray]]:
        """May read a few frames ahead, to keep a device busy."""
        return map(self, frames)

    @abstractmethod
    def snapshot(self) -> Arrays:
        """A copy of the state after the last frame that was returned."""

    @abstractmethod
    def restore(self, snapshot: Arrays) -> None:
        """Go on from there. What another engine's snapshot lacks starts as zeros."""

    def close(self) -> None:  # noqa: B027 (most hold nothing that Python does not free)
        """Free its device's memory, from any thread. It cannot be used afterwards."""


def fill_state(state: Arrays, snapshot: Arrays) -> None:
    """In place: from the snapshot's tensor of the same name and shape, or else with zeros."""
    for name, array in state.items():
        array[...] = snapshot[name] if np.shape(snapshot.get(name, ())) == array.shape else 0


class HostStream(Stream):
    """One whose state is in the host's memory."""

    _state: Arrays

    def snapshot(self) -> Arrays:
        return {name: array.copy() for name, array in self._state.items()}

    def restore(self, snapshot: Arrays) -> None:
        fill_state(self._state, snapshot)


@dataclass(frozen=True)
class Engine:
    """A step that is ready to run, for any number of streams."""

    name: str
    precision: str
    spec: StepSpec
    open_stream: Callable[[], Stream]

    @property
    def layout(self) -> Layout:
        return self.spec.layout


class Runtime(ABC):
    """Makes engines. Its constructor raises EngineError if it cannot even build one here."""

    on_gpu = False
    compiles = True  # otherwise there is nothing to build ahead of time
    eager = False  # whether it runs the step's own code, and so needs no check
    portable = False  # whether what it builds serves other devices too
    knows_fastest = True  # whether `precisions` is surely in order of speed; otherwise it is timed
    optional = False  # whether most machines lack it, so that `auto` passes over it in silence
    automatic = True  # otherwise it runs only when it is named
    threads = 0  # of the CPU, for engines loaded from now on; 0 for all
    obstacle: str | None = None  # why it can build but not run
    library: str  # with its version
    device: str
    precisions: tuple[str, ...]  # those that work here, in order of preference

    def onnx(self, spec: StepSpec, precision: str, *, free_size: bool = False) -> bytes:
        """The whole step, for frames of the layout's size, or with `free_size` of any."""
        raise UsageError("only the tensorrt and openvino engines start from an ONNX file")

    def build(self, spec: StepSpec, precision: str) -> bytes:
        """Do the slow part, and return what the cache should keep."""
        return b""

    @abstractmethod
    def load(self, built: bytes, spec: StepSpec, precision: str) -> Callable[[], Stream]:
        """Return what opens a stream."""
