"""Chen's StyleBank (2017): an autoencoder, with one bank of filters for each style between."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from engines.networks.generator import Generator, Normaliser, as_columns
from engines.networks.published.layers import conv, rectified, start_grey, widths_of


class StyleBank(Generator):
    """A style's bank is the end of its vector. The neutral one passes the features through."""

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        self.settings, self._channels = {"width": width}, 4 * width
        steps = (width, 2 * width), (2 * width, 4 * width)
        self.down = nn.ModuleList([conv(3, width, 9), *(conv(*step, 3, 2) for step in steps)])
        self.up = nn.ModuleList(nn.ConvTranspose2d(b, a, 3, 2, 1, 1) for a, b in steps[::-1])
        self.head = conv(width, 3, 9)
        start_grey(self.head)
        self.bank_columns = 9 * self._channels**2 // 2
        self.norm_widths = [*widths_of(self.down), self.bank_columns, *widths_of(self.up)]
        first = sum(widths_of(self.down))
        self.bank = slice(first, first + self.bank_columns)
        self._unit = self._channels**-0.5  # so that filters learn at the pace of gains

    def neutral_style(self) -> Tensor:
        style = super().neutral_style()
        passing = nn.init.dirac_(torch.empty(self._channels, self._channels, 3, 3))
        style[:, self.bank] = as_columns(passing[None] / self._unit)[0]
        return style

    def paint(self, rgb: Tensor, noise: Tensor, norm: Normaliser) -> Tensor:
        x = rectified(self.down, rgb, norm)
        bank = (norm.numbers()[0] * self._unit).view(self._channels, self._channels, 3, 3)
        x = F.conv2d(F.pad(x, [1] * 4, "reflect"), bank.to(x.dtype))
        return self.head(rectified(self.up, x, norm))
