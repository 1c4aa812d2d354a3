"""Huang's MUNIT (2018): an MLP turns the code into the gains and biases of AdaIN."""

import torch
from torch import Tensor, nn

from engines.networks.generator import AnyStyleGenerator, Normaliser, neutral_columns
from engines.networks.published.coded import CODE, Coded, CodeEncoder
from engines.networks.published.layers import Head, Residual, conv, doubled, widths_of


class AdainDecoded(Coded):
    """A content encoder, and a decoder whose residual blocks use AdaIN."""

    def __init__(
        self, width: int = 64, blocks: int = 4, bypass: bool = False, outputs: int = 3
    ) -> None:
        super().__init__(width, blocks, bypass)
        self.blocks = nn.ModuleList(Residual(4 * width) for _ in range(blocks))
        self.up = nn.ModuleList(conv(2 * n * width, n * width, 5) for n in (2, 1))
        self.head, self.decoder_widths = (
            Head(width, outputs, 7, bypass),
            widths_of(self.blocks, self.up),
        )
        self.mlp = nn.Sequential(
            nn.Linear(CODE, 4 * width),
            nn.ReLU(),
            nn.Linear(4 * width, 4 * width),
            nn.ReLU(),
            nn.Linear(4 * width, 2 * sum(widths_of(self.blocks))),
        )

    def _columns(self, codes: Tensor) -> Tensor:
        changes = self.mlp(codes).float().unflatten(1, (2, -1))
        adaptive = changes + neutral_columns(changes.shape[2], codes)
        return torch.cat([adaptive, neutral_columns(sum(widths_of(self.up)), codes)], 2)

    def picture(self, content: Tensor, source: Tensor, norm: Normaliser) -> Tensor:
        for block in self.blocks:
            content = block(content, norm)
        for layer in self.up:
            content = norm(layer(doubled(content)), pooled=True).relu()
        return self.head.picture(content, source)


class Munit(AdainDecoded, AnyStyleGenerator):
    """The generator of one domain, with its style encoder."""

    painting_side = 256

    def __init__(self, width: int = 64, blocks: int = 4, bypass: bool = False) -> None:
        super().__init__(width, blocks, bypass)
        self.code = CodeEncoder(width, CODE)

    def encode(self, paintings: Tensor) -> Tensor:
        return self.vectors(self.code(paintings))
