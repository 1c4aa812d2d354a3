"""The real-time generator for any painting, by adaptive instance normalisation (AdaIN).

The mean and deviation of the painting's features set the gains and biases of the painter. Its
colours are whitened first, and put back by the painter's colour matrix. So the network learns
strokes apart from palettes, and a palette that it never saw comes out right.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn

from engines.networks.generator import AnyStyleGenerator
from engines.networks.painter import COLOUR_MAP_WIDTH, Painter

ENCODER_WIDTHS = (3, 32, 48, 64, 96, 128)
HIDDEN = 384
FAINT_COLOUR = 0.06  # in logits; whitening must not turn a grey drawing's JPEG noise into colour


def _whitened(paintings: Tensor) -> tuple[Tensor, Tensor]:
    """Lightness and two chroma planes, uncorrelated, and the 3×4 map back to RGB logits."""
    levels = 0.02 + 0.96 * paintings
    logits = (levels / (1 - levels)).log()
    mean = logits.mean((2, 3), keepdim=True)
    centred = logits - mean
    red, green, blue = centred.split(1, 1)
    planes: list[Tensor] = []
    for plane in (0.3 * red + 0.6 * green + 0.1 * blue, red - blue, green - (red + blue) / 2):
        for earlier in planes:
            plane = plane - earlier * (plane * earlier).mean((2, 3), keepdim=True)
        planes.append(plane * (plane.square().mean((2, 3), keepdim=True) + FAINT_COLOUR**2).rsqrt())
    columns = [(centred * plane).mean((2, 3)) for plane in planes]
    return torch.cat(planes, 1), torch.stack([*columns, mean.flatten(1)], 2)


class _Encoder(nn.Module):
    def __init__(self, outputs: int) -> None:
        super().__init__()
        # Without padding, the statistics do not depend on the painting's size.
        self.stages = nn.ModuleList()
        for inputs, width in pairwise(ENCODER_WIDTHS):
            stage = nn.Sequential(nn.Conv2d(inputs, width, 3, 1 if inputs == 3 else 2), nn.ReLU())
            if width in (64, 96):
                stage.extend([nn.Conv2d(width, width, 3), nn.ReLU()])
            self.stages.append(stage)
        for layer in self.stages.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight)
        self.mix = nn.Sequential(
            nn.Linear(2 * sum(ENCODER_WIDTHS[1:]) + 12, HIDDEN),
            nn.LayerNorm(HIDDEN),
            nn.SiLU(),
            nn.Linear(HIDDEN, HIDDEN),
            nn.SiLU(),
        )
        self.changes = nn.Linear(HIDDEN, outputs)
        for parameter in self.changes.parameters():
            nn.init.zeros_(parameter)

    def forward(self, whitened: Tensor, colour_map: Tensor) -> Tensor:
        x, statistics = whitened, [colour_map.flatten(1) * 3]
        for stage in self.stages:
            x = stage(x)
            variance, mean = torch.var_mean(x.float(), (2, 3), correction=0)
            statistics += [(mean + 0.1).log() + 1, (variance + 0.01).log() / 2 + 0.5]
        return self.changes(self.mix(torch.cat(statistics, 1))).float()


class AnyPainter(Painter, AnyStyleGenerator):
    painting_side = 400

    def __init__(self, width: int = 128, blocks: int = 4) -> None:
        super().__init__(width, blocks, versatile=True, recolours=True)
        self.painter_settings, self.settings = self.settings, {"width": width, "blocks": blocks}
        self.encoder = _Encoder(2 * (sum(self.norm_widths) - COLOUR_MAP_WIDTH))

    def encode(self, paintings: Tensor) -> Tensor:
        whitened, colour_map = _whitened(paintings)
        changes = self.encoder(whitened, colour_map).unflatten(1, (2, -1))
        gains, biases = changes.unbind(1)
        layers = torch.stack([1 + gains, biases], 1)
        return torch.cat([layers, colour_map.reshape(-1, 2, COLOUR_MAP_WIDTH)], 2)
