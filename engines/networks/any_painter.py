"""The real-time generator for any style image, by adaptive instance normalisation (AdaIN).

The mean and deviation of the style image's features set the gains and biases of the painter. Its
colours are whitened first, and put back through its palette, so strokes are learnt apart from them.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn

from engines.networks.generator import AnyStyleGenerator, Generator
from engines.networks.grading import USUAL_SKIN, grade_for, grade_of
from engines.networks.painter import Painter
from engines.networks.palette import PALETTE_WIDTH, PaletteReader, logits_of, whitened

ENCODER_WIDTHS = (3, 32, 48, 64, 96, 128)
HIDDEN = 384
PROTOTYPES = 12  # directions among the style vectors, which can start as known styles


class _Encoder(nn.Module):
    def __init__(self, outputs: int) -> None:
        super().__init__()
        # Without padding, the statistics do not depend on the style image's size.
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
            nn.Linear(2 * sum(ENCODER_WIDTHS[1:]) + 2 * PALETTE_WIDTH, HIDDEN),
            nn.LayerNorm(HIDDEN),
            nn.SiLU(),
            nn.Linear(HIDDEN, HIDDEN),
            nn.SiLU(),
        )
        self.changes, self.likeness = nn.Linear(HIDDEN, outputs), nn.Linear(HIDDEN, PROTOTYPES)
        self.prototypes = nn.Linear(PROTOTYPES, outputs, bias=False)
        for parameter in (*self.changes.parameters(), *self.likeness.parameters()):
            nn.init.zeros_(parameter)

    def forward(self, x: Tensor, palette: Tensor) -> Tensor:
        statistics = [palette.flatten(1)]
        for stage in self.stages:
            x = stage(x)
            variance, mean = torch.var_mean(x.float(), (2, 3), correction=0)
            statistics += [(mean + 0.1).log() + 1, (variance + 0.01).log() / 2 + 0.5]
        hidden = self.mix(torch.cat(statistics, 1))
        return self.changes(hidden).float() + self.prototypes(self.likeness(hidden)).float()


class AnyPainter(Painter, AnyStyleGenerator):
    """A `Painter`, with an encoder that makes its style vector from a style image."""

    painting_side = 400

    def __init__(
        self, width: int = 96, blocks: int = 4, graded: bool = False, outlined: bool = False
    ) -> None:
        super().__init__(
            width, blocks, versatile=True, recolours=True, graded=graded, outlined=outlined
        )
        del self.settings["versatile"], self.settings["recolours"]  # it is always both
        self.encoder = _Encoder(2 * self.stroke_columns)
        self.palette = PaletteReader()
        self.usual_grade = nn.Buffer(grade_for(USUAL_SKIN), persistent=False)

    def encode(self, paintings: Tensor) -> Tensor:
        palette = self.palette(logits := logits_of(paintings))
        gains, biases = self.encoder(whitened(logits), palette).unflatten(1, (2, -1)).unbind(1)
        grade = [grade_of(logits, self.usual_grade)] if self._graded else []
        return torch.cat([torch.stack([1 + gains, biases], 1), palette, *grade], 2)

    @torch.no_grad()
    def adopt(self, painter: Generator, vectors: Tensor) -> None:
        """Start from a versatile painter, with its styles as the prototypes."""
        self.load_state_dict(painter.state_dict(), strict=False)
        opponents = torch.tensor([[0.3, 0.6, 0.1], [1, 0, -1], [-0.5, 1, -0.5]])
        for parameter in self.head.parameters():
            parameter.copy_((opponents @ parameter.reshape(3, -1)).view_as(parameter))
        changes = (vectors[:PROTOTYPES] - painter.neutral_style())[..., : self.stroke_columns]
        changes[..., -3:] = 0  # its tints
        usual = changes.mean(0)
        self.encoder.changes.bias.copy_(usual.flatten())
        self.encoder.prototypes.weight[:, : len(changes)] = (changes - usual).flatten(1).T

    @torch.no_grad()
    def embolden(self, usual: Tensor, times: float) -> None:
        """Put every style image so many `times` as far from the `usual` style vector."""
        encoder = self.encoder
        for parameter in (*encoder.changes.parameters(), encoder.prototypes.weight):
            parameter.mul_(times)
        change = (usual - self.neutral_style().to(usual))[:, : self.stroke_columns]
        encoder.changes.bias.add_((1 - times) * change.flatten())
