"""The `torch` engine: the frame graph itself, in FP32. Other engines are checked against it."""

from collections.abc import Callable
from importlib.metadata import version
from typing import TYPE_CHECKING

import numpy as np

from engines.layout import Layout
from engines.runtimes import Runtime, Stream
from engines.step.ports import Arrays, blank_state, check_finite, for_reuse
from engines.styles.file import Style

if TYPE_CHECKING:
    from engines.step.graph import FrameGraph


class TorchRuntime(Runtime):
    compiles, device, precisions = False, "the CPU", ("fp32",)

    def __init__(self) -> None:
        self.library = f"torch {version('torch')}"

    def load(
        self, built: bytes, style: Style, layout: Layout, precision: str
    ) -> Callable[[], Stream]:
        import torch

        from engines.step.graph import FrameGraph

        if self.threads:
            torch.set_num_threads(self.threads)
        graph = FrameGraph(style, layout)
        graph.network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        return lambda: EagerStream(graph, blank_state(style, layout))


class EagerStream(Stream):
    def __init__(self, graph: "FrameGraph", state: Arrays) -> None:
        self._graph, self._state = graph, state

    def __call__(self, inputs: Arrays) -> list[np.ndarray]:
        import torch

        run, state = self._graph.forward, self._state
        if "style" not in inputs:
            run, state = self._graph.reuse, for_reuse(state)
        with torch.inference_mode():
            outputs = run(*map(torch.tensor, (inputs | state).values()))
        arrays = [output.contiguous().numpy() for output in outputs]
        check_finite(arrays[-len(state) :])
        planes = len(arrays) - len(state)
        self._state = self._state | dict(zip(state, arrays[planes:], strict=True))
        return arrays[:planes]

    def state(self) -> Arrays:
        return self._state
