"""The frame graph without two steps that OpenCV does several times faster than OpenVINO.

`engines.runtimes.assistant` does those.
"""

from torch import Tensor

from engines.graph import FrameGraph
from engines.pixels import PlanarRgb


class AssistedGraph(FrameGraph):
    """Its history comes in already moved, and its RGB comes and goes in planes."""

    _rgb = PlanarRgb()

    def _moved(self, history: Tensor, flow: Tensor) -> list[Tensor]:
        return list(history.split(1, 1))
