"""Tiny local networks that find what a style must spare: skin, captions and small figures."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from engines.networks.generator import Generator, Normaliser
from engines.resample import local_mean

MATTE_CELL = 4  # pixels to a value of a matte
WIDTH, FAR_WIDTH, DILATIONS = 16, 32, (1, 2, 4, 8, 1)
FIGURE_DILATIONS, FAINT_GAIN = (1, 2, 4, 1), 16


class FigureFinder(nn.Module):
    """Finds things of some 20 to 100 pixels that differ from their ground, however faintly.

    It has layers of its own, because a keyer that learns this too takes more things for skin.
    """

    def __init__(self) -> None:
        super().__init__()
        self.marks = nn.Conv2d(3, WIDTH, MATTE_CELL, MATTE_CELL)
        self.detail = nn.Conv2d(3, WIDTH, 1)
        self.down = nn.Conv2d(WIDTH, FAR_WIDTH, 2, 2)
        self.far = nn.ModuleList(
            nn.Conv2d(FAR_WIDTH, FAR_WIDTH, 3, 1, n, n) for n in FIGURE_DILATIONS
        )
        self.head = nn.Conv2d(FAR_WIDTH, 1, 1)

    def forward(self, rgb: Tensor, cells: Tensor) -> Tensor:
        """As `Keyer.logits`, for one matte."""
        # Magnified and then compressed, so that a faint edge counts beside a strong one.
        detail = (FAINT_GAIN * (cells - local_mean(cells, 5))).tanh()
        far = self.down((self.marks(rgb * 2 - 1) + self.detail(detail)).relu()).relu()
        for layer in self.far:
            far = far + layer(far).relu()
        return local_mean(F.interpolate(self.head(far).float(), scale_factor=2.0), 3)


class Keyer(Generator):
    """It is a `Generator` only so that the trainer and the style file can hold it."""

    norm_widths = (1,)

    def __init__(self, outlined: bool = False) -> None:
        """Only one for an `outlined` painter finds figures."""
        super().__init__()
        self.settings = {"outlined": True} if outlined else {}
        self.marks = nn.Conv2d(3, WIDTH, MATTE_CELL, MATTE_CELL)
        self.tints = nn.Conv2d(3, WIDTH, 1)
        self.near = nn.Conv2d(WIDTH, WIDTH, 3, padding=1)
        self.down = nn.Conv2d(WIDTH, FAR_WIDTH, 2, 2)
        self.far = nn.ModuleList(nn.Conv2d(FAR_WIDTH, FAR_WIDTH, 3, 1, n, n) for n in DILATIONS)
        self.up = nn.Conv2d(FAR_WIDTH, WIDTH, 1)
        self.join = nn.Conv2d(WIDTH, WIDTH, 3, padding=1)
        self.head = nn.Conv2d(WIDTH, 2, 1)
        self.figures = FigureFinder() if outlined else None

    def logits(self, rgb: Tensor, cells: Tensor) -> Tensor:
        """[N, 2, H/4, W/4], from RGB in 0..1 and its means over cells of that size."""
        # Relative to the lightness, so that dark skin and pale skin look alike.
        grey = cells.float().mean(1, keepdim=True).to(cells.dtype)
        tints = self.tints(4 * (cells - grey) / (grey + 0.1))
        near = self.near((self.marks(rgb * 2 - 1) + tints).relu()).relu()
        far = self.down(near).relu()
        for layer in self.far:
            far = far + layer(far).relu()
        return self.head(
            self.join(near + F.interpolate(self.up(far), scale_factor=2.0)).relu()
        ).float()

    def paint(self, rgb: Tensor, noise: Tensor, norm: Normaliser) -> Tensor:
        """Skin in red, captions in green and figures in blue, for previews."""
        norm.numbers()
        cells = F.avg_pool2d(rgb, MATTE_CELL)
        mattes = self.logits(rgb, cells).sigmoid()
        figures = self.figures(rgb, cells).sigmoid() if self.figures else 0 * cells[:, :1]
        return (rgb + F.interpolate(torch.cat([mattes, figures], 1), rgb.shape[2:])) / 2
