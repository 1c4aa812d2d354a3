"""The frame graph without two steps that OpenCV does several times faster than OpenVINO.

`engines.step.assistant` does those.
"""

from torch import Tensor

from engines.step.graph import FrameGraph
from engines.step.pixels import PlanarRgb


class AssistedGraph(FrameGraph):
    """Its history comes in already moved, and its RGB comes and goes in planes."""

    _rgb = PlanarRgb()

    def _moved(self, history: Tensor, flow: Tensor) -> list[Tensor]:
        return list(history.split(1, 1))
