"""A variational autoencoder of styles for clothes, between the AdaIN network's two halves."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from engines.networks.any_painter import AnyPainter
from engines.networks.generator import Normaliser
from engines.networks.palette import PALETTE_WIDTH

CODE, HIDDEN = 32, 256
FOLD_CELL = 8  # working pixels; the cloth's own tone is measured over five of these
KEPT_TONE, FOLD_GAIN = 0.25, 0.3


def shading_of(rgb: Tensor) -> Tensor:
    """Folds and shadows, with most of the dye taken out, so that black cloth can take a pattern."""
    light = (rgb.mean(1, keepdim=True) + 0.06).log()
    coarse = F.avg_pool2d(F.avg_pool2d(light, FOLD_CELL), 5, 1, 2, count_include_pad=False)
    tone = F.interpolate(coarse, scale_factor=FOLD_CELL, mode="bilinear")
    shading = 0.5 + FOLD_GAIN * ((light - tone).tanh() + KEPT_TONE * (tone + 1))
    return torch.cat([shading] * 3, 1)


def _mlp(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, HIDDEN), nn.SiLU(), nn.Linear(HIDDEN, outputs))


class GarmentVae(AnyPainter):
    """An `AnyPainter` whose style vectors pass through a short Gaussian code."""

    def __init__(self, width: int = 96, blocks: int = 4) -> None:
        super().__init__(width, blocks)
        self.requires_grad_(False)
        neutral = self.neutral_style()
        self.usual, self.spread = nn.Buffer(neutral), nn.Buffer(torch.ones_like(neutral))
        self.to_code, self.from_code = _mlp(neutral.numel(), 2 * CODE), _mlp(CODE, neutral.numel())

    def described(self, references: Tensor) -> Tensor:
        """All that the AdaIN network sees in them."""
        return super().encode(references)

    @torch.no_grad()
    def standardise(self, descriptions: Tensor) -> None:
        self.usual.copy_(descriptions.mean(0))
        # The palette is a few numbers among many, and counts as much as the rest.
        for part in (slice(-PALETTE_WIDTH), slice(-PALETTE_WIDTH, None)):
            self.spread[:, part] = descriptions[..., part].var(0).sum().sqrt() / 20 + 1e-3

    def posterior(self, descriptions: Tensor) -> tuple[Tensor, ...]:
        """The code's mean, and the log of its variance."""
        return (
            self.to_code(((descriptions - self.usual) / self.spread).flatten(1)).float().chunk(2, 1)
        )

    def code(self, references: Tensor) -> Tensor:
        return self.posterior(self.described(references))[0]

    def vectors(self, codes: Tensor) -> Tensor:
        return self.usual + self.spread * self.from_code(codes).float().unflatten(1, (2, -1))

    def encode(self, paintings: Tensor) -> Tensor:
        return self.vectors(self.code(paintings))

    def paint(self, rgb: Tensor, noise: Tensor, norm: Normaliser) -> Tensor:
        return super().paint(shading_of(rgb), noise, norm)
