"""What the translators share that paint a map of content with a short code of style."""

import torch
from torch import Tensor, nn

from engines.networks.generator import TORCH_EPSILON, Generator, Normaliser, neutral_columns
from engines.networks.published.layers import Norm, Residual, conv, rectified, widths_of

CODE = 8


class ContentEncoder(nn.Module):
    """From RGB to a content map, [N, 4 × width, H/4, W/4]."""

    def __init__(self, width: int, blocks: int) -> None:
        super().__init__()
        halvings = (nn.Conv2d(n * width, 2 * n * width, 4, 2, 1) for n in (1, 2))
        self.down = nn.ModuleList([conv(3, width, 7), *halvings])
        self.blocks = nn.ModuleList(Residual(4 * width) for _ in range(blocks))

    def forward(self, rgb: Tensor, norm: Norm) -> Tensor:
        x = rectified(self.down, rgb * 2 - 1, norm)
        for block in self.blocks:
            x = block(x, norm)
        return x


class CodeEncoder(nn.Sequential):
    """It is not normalised, as that would take the style out."""

    def __init__(self, width: int, outputs: int) -> None:
        super().__init__()
        inputs = 3
        for times in (1, 2, 4, 4):
            self.extend([layer := nn.Conv2d(inputs, times * width, 4, 2, 1), nn.LeakyReLU(0.2)])
            nn.init.kaiming_normal_(layer.weight)
            inputs = times * width
        self.extend([nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(inputs, outputs)])

    def forward(self, rgb: Tensor) -> Tensor:
        return super().forward(rgb * 4 - 2).float()


class Coded(Generator):
    """A content encoder. A subclass adds the decoder, which the style code steers."""

    decoder_widths: list[int]

    def __init__(self, width: int, blocks: int, bypass: bool) -> None:
        super().__init__()
        self.settings = {"width": width, "blocks": blocks, "bypass": bypass}
        self.content = ContentEncoder(width, blocks)

    @property
    def norm_widths(self) -> list[int]:  # type: ignore[override]
        return widths_of(self.content) + self.decoder_widths

    def _columns(self, codes: Tensor) -> Tensor:
        """The decoder's part of the style vector."""
        raise NotImplementedError

    def picture(self, content: Tensor, source: Tensor, norm: Normaliser) -> Tensor:
        raise NotImplementedError

    def vectors(self, codes: Tensor) -> Tensor:
        return torch.cat(
            [neutral_columns(sum(widths_of(self.content)), codes), self._columns(codes)], 2
        )

    def decode(self, content: Tensor, source: Tensor, codes: Tensor) -> Tensor:
        norm = Normaliser(self.decoder_widths, self._columns(codes), None, None, TORCH_EPSILON)
        return self.picture(content, source, norm).float()

    def paint(self, rgb: Tensor, noise: Tensor, norm: Normaliser) -> Tensor:
        return self.picture(self.content(rgb, norm), rgb, norm)
