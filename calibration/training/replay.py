"""Replaying a lesson as a CUDA graph. Launching its thousands of kernels from Python is slower."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from calibration.losses.objective import Losses


@dataclass(frozen=True)
class _Recording:
    graph: torch.cuda.CUDAGraph
    losses: Losses
    gradients: dict[Tensor, Tensor]


class Replayer:
    """Runs each lesson as it is the first time, which warms it up, and from a graph after that.

    The graphs share their memory, so one's losses and gradients last only until the next runs.
    """

    def __init__(self, model: nn.Module) -> None:
        self._model, self._recordings = model, dict[str, _Recording | None]()
        self._stream, self._pool = torch.cuda.Stream(), torch.cuda.graph_pool_handle()

    def _recorded(self, lesson: Callable[[], Losses]) -> _Recording:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, self._pool, self._stream):
            losses = lesson()
        weights = self._model.parameters()
        return _Recording(graph, losses, {w: w.grad for w in weights if w.grad is not None})

    def __call__(self, name: str, lesson: Callable[[], Losses]) -> Losses:
        """`lesson` leaves gradients in the model, which must have none before."""
        if name not in self._recordings:
            self._recordings[name] = None
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                losses = lesson()
            self._stream.synchronize()
            return losses
        recording = self._recordings[name] = self._recordings[name] or self._recorded(lesson)
        recording.graph.replay()
        for weight, gradient in recording.gradients.items():
            weight.grad = gradient
        return recording.losses
