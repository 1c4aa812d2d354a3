"""The generator alone, at the frame's own size, as the published tables time it."""

import numpy as np
import torch
from torch import nn

from engines.layout import Layout
from engines.networks.generator import Tensors
from engines.step.ports import NEW
from engines.step.spec import StepSpec
from engines.step.step import Graph
from engines.styles.file import Style
from engines.temporal.noise import NOISE_CELL, make_noise
from engines.tensors import to_batch


class BareGenerator(Graph):
    """From RGB bytes to RGB bytes, with no resizing and no state."""

    def __init__(self, spec: StepSpec, dtype: torch.dtype | None = None) -> None:
        super().__init__(spec, dtype)
        rows, columns = spec.layout.height // NOISE_CELL, spec.layout.width // NOISE_CELL
        noise = to_batch([make_noise(rows, columns, np.random.default_rng(0))])
        self.noise = nn.Buffer(noise.to(self.dtype))

    def forward(self, inputs: Tensors) -> Tensors:
        rgb = torch.cat(self.adapter.unpack([inputs["rgb"]]), 1) / 255
        stylized, _ = self.generators[0](rgb.to(self.dtype), self.noise, inputs["style"])
        return {f"{NEW}rgb": self.adapter.pack((stylized * 255).split(1, 1))[0]}


def bare_spec(style: Style, width: int, height: int) -> StepSpec:
    """Both sides must be multiples of 8."""
    return StepSpec((style,), Layout(width, height, "rgb"), None, f"{__name__}:BareGenerator")
