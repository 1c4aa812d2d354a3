"""The `torch` engine: the frame graph itself, in FP32. Other engines are checked against it."""

from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import Any

import numpy as np

from engines.layout import Layout
from engines.ports import Arrays, blank_state
from engines.runtimes import Runtime, Stream
from engines.style import Style


class TorchRuntime(Runtime):
    compiles, device, precisions = False, "the CPU", ("fp32",)

    def __init__(self) -> None:
        self.library = f"torch {version('torch')}"

    def load(
        self, built: bytes, style: Style, layout: Layout, precision: str
    ) -> Callable[[], Stream]:
        import torch

        from engines.graph import FrameGraph

        if self.threads:
            torch.set_num_threads(self.threads)
        graph = FrameGraph(style, layout)
        return lambda: EagerStream(graph, blank_state(style, layout))


class EagerStream(Stream):
    def __init__(self, graph: Callable[..., Sequence[Any]], state: Arrays) -> None:
        self._graph, self._state = graph, state

    def __call__(self, inputs: Arrays) -> list[np.ndarray]:
        import torch

        with torch.inference_mode():
            outputs = self._graph(*map(torch.tensor, (inputs | self._state).values()))
        arrays = [output.contiguous().numpy() for output in outputs]
        planes = len(arrays) - len(self._state)
        self._state = dict(zip(self._state, arrays[planes:], strict=True))
        return arrays[:planes]

    def state(self) -> Arrays:
        return self._state
