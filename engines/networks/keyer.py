"""A tiny local network that finds what a style must spare: skin, and burnt-in captions."""

import torch.nn.functional as F
from torch import Tensor, nn

from engines.networks.generator import Generator, Normaliser

MATTE_CELL = 4  # pixels to a value of a matte
SKIN, CAPTION = MATTES = range(2)
WIDTH, FAR_WIDTH, DILATIONS = 16, 32, (1, 2, 4, 8, 1)


class Keyer(Generator):
    """It is a `Generator` only so that the trainer and the style file can hold it."""

    norm_widths = (1,)

    def __init__(self) -> None:
        super().__init__()
        self.settings = {}
        self.marks = nn.Conv2d(3, WIDTH, MATTE_CELL, MATTE_CELL)
        self.tints = nn.Conv2d(3, WIDTH, 1)
        self.near = nn.Conv2d(WIDTH, WIDTH, 3, padding=1)
        self.down = nn.Conv2d(WIDTH, FAR_WIDTH, 2, 2)
        self.far = nn.ModuleList(nn.Conv2d(FAR_WIDTH, FAR_WIDTH, 3, 1, n, n) for n in DILATIONS)
        self.up = nn.Conv2d(FAR_WIDTH, WIDTH, 1)
        self.join = nn.Conv2d(WIDTH, WIDTH, 3, padding=1)
        self.head = nn.Conv2d(WIDTH, len(MATTES), 1)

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
        """Skin in red and captions in green, for previews."""
        norm.numbers()
        mattes = self.logits(rgb, F.avg_pool2d(rgb, MATTE_CELL)).sigmoid()
        return (rgb + F.pad(F.interpolate(mattes, rgb.shape[2:]), [0, 0, 0, 0, 0, 1])) / 2
