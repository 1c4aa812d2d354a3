"""The `torch` engine: the frame graph itself, in FP32. Other engines are checked against it."""

from collections.abc import Callable
from importlib.metadata import version

import numpy as np

from engines.layout import Layout
from engines.ports import Arrays, blank_state
from engines.runtimes import Stream
from engines.style import Style


class TorchRuntime:
    precisions: tuple[str, ...] = ("fp32",)

    def __init__(self) -> None:
        self.description = f"torch {version('torch')} on the CPU"

    def build(self, style: Style, layout: Layout, precision: str) -> bytes:
        return b""  # eager torch compiles nothing

    def load(
        self, built: bytes, style: Style, layout: Layout, precision: str
    ) -> Callable[[], Stream]:
        import torch

        from engines.graph import FrameGraph

        graph = FrameGraph(style, layout)

        def open_stream() -> Stream:
            state = [torch.from_numpy(array) for array in blank_state(style, layout).values()]

            def run(inputs: Arrays) -> list[np.ndarray]:
                with torch.inference_mode():
                    outputs = graph(*map(torch.tensor, inputs.values()), *state)
                state[:] = outputs[-len(state) :]
                return [plane.contiguous().numpy() for plane in outputs[: -len(state)]]

            return run

        return open_stream
