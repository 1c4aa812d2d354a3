"""The frame graph without two steps that OpenCV does several times faster than OpenVINO.

`engines.runtimes.assistant` does those.
"""

from torch import Tensor

from engines.graph import FrameGraph


class AssistedGraph(FrameGraph):
    """Its history comes in already moved, and its RGB comes and goes in planes."""

    def _moved(self, history: Tensor, flow: Tensor) -> list[Tensor]:
        return list(history.split(1, 1))

    def _reordered(self, rgb: Tensor, *axes: int) -> Tensor:
        return rgb
