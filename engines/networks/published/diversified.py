"""Li's diversified synthesis (2017): a map of noise for each style, of which one is switched on."""

import torch
import torch.nn.functional as F
from torch import Tensor

from engines.networks.generator import Normaliser
from engines.networks.published.johnson import Johnson
from engines.networks.published.layers import conv, rectified

SLOTS = 32


class Diversified(Johnson):
    """Styles differ only in the selection unit, with which their vectors begin."""

    def __init__(self, width: int = 32, blocks: int = 5) -> None:
        super().__init__(width, blocks)
        self.join = conv(4 * width + SLOTS, 4 * width)
        self.norm_widths = [SLOTS // 2, *self.norm_widths]

    def selecting(self, slot: int) -> Tensor:
        style = self.neutral_style()
        style[:, : SLOTS // 2] = F.one_hot(torch.tensor(slot), SLOTS).view(2, -1)
        return style

    def paint(self, rgb: Tensor, noise: Tensor, norm: Normaliser) -> Tensor:
        # As strong as all the picture's features together, or training is slow to notice it.
        noise = norm.numbers()[..., None, None] * (noise[:, :1] + 2) * 4
        x = rectified(self.down, rgb, norm)
        return self._decode(self.join(torch.cat([x, noise.to(x.dtype)], 1)), norm)
