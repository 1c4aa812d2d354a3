"""The `torch` engine: the step itself, in FP32. Other engines are checked against it."""

from collections.abc import Callable
from importlib.metadata import PackageNotFoundError, version
from typing import TYPE_CHECKING

import numpy as np

from engines.arrays import Arrays
from engines.errors import FULL_INSTALL, EngineError
from engines.runtimes import HostStream, Runtime, Stream
from engines.step.ports import NEW, check_finite
from engines.step.spec import StepSpec

if TYPE_CHECKING:
    from engines.step.step import Graph


class TorchRuntime(Runtime):
    """Eager torch, on the CPU."""

    compiles, eager, device, precisions = False, True, "the CPU", ("fp32",)

    def __init__(self) -> None:
        try:
            self.library = f"torch {version('torch')}"
        except PackageNotFoundError as error:
            raise EngineError(f"it is not installed; {FULL_INSTALL}") from error

    def load(self, built: bytes, spec: StepSpec, precision: str) -> Callable[[], Stream]:
        import torch

        if self.threads:
            torch.set_num_threads(self.threads)
        return eager_streams(spec)


def eager_streams(spec: StepSpec) -> Callable[[], Stream]:
    """What opens a stream of the step's own module."""
    import torch

    graph = spec.graph()
    graph.generators.to(memory_format=torch.channels_last)
    return lambda: EagerStream(graph)


class EagerStream(HostStream):
    """Calls the graph's torch module."""

    def __init__(self, graph: "Graph") -> None:
        self._graph, self._state = graph, graph.blank_state()

    def __call__(self, inputs: Arrays) -> list[np.ndarray]:
        import torch

        with torch.inference_mode():
            outputs = self._graph({k: torch.tensor(v) for k, v in (inputs | self._state).items()})
        new = {k.removeprefix(NEW): np.ascontiguousarray(v.numpy()) for k, v in outputs.items()}
        planes = [new.pop(name) for name in self._graph.spec.layout.result_shapes]
        check_finite(new.values())
        self._state |= new
        return planes
