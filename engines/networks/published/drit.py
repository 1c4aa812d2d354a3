"""Lee's DRIT (2018): a Gaussian code of attributes is joined to each stage of the decoder."""

import torch
from torch import Tensor, nn

from engines.networks.generator import AnyStyleGenerator, Normaliser, as_columns, neutral_columns
from engines.networks.published.coded import CODE, Coded, CodeEncoder
from engines.networks.published.layers import Head, Residual, widths_of


class Drit(Coded, AnyStyleGenerator):
    """The content encoder, the attribute encoder, and the decoder of one domain."""

    painting_side = 256

    def __init__(self, width: int = 64, blocks: int = 4, bypass: bool = False) -> None:
        super().__init__(width, blocks, bypass)
        self.attributes, wide = CodeEncoder(width, 2 * CODE), 4 * width
        self.first = Residual(wide)
        self.blocks = nn.ModuleList(Residual(wide + CODE) for _ in range(blocks - 1))
        steps = (wide + 2 * CODE, 2 * width), (2 * width + CODE, width)
        self.up = nn.ModuleList(nn.ConvTranspose2d(*step, 3, 2, 1, 1) for step in steps)
        self.head = Head(width + CODE, 3, 1, bypass)
        self.decoder_widths = [CODE // 2, *widths_of(self.first, self.blocks, self.up)]

    def _columns(self, codes: Tensor) -> Tensor:
        return torch.cat(
            [as_columns(codes), neutral_columns(sum(self.decoder_widths[1:]), codes)], 2
        )

    def code(self, paintings: Tensor) -> Tensor:
        """The mean. The log of the variance follows it in `attributes`."""
        return self.attributes(paintings)[:, :CODE]

    def encode(self, paintings: Tensor) -> Tensor:
        return self.vectors(self.code(paintings))

    def picture(self, content: Tensor, source: Tensor, norm: Normaliser) -> Tensor:
        code = norm.numbers()[..., None, None].to(content.dtype)

        def joined(x: Tensor) -> Tensor:
            return torch.cat([x, code.expand(-1, -1, *map(int, x.shape[2:]))], 1)

        x = joined(self.first(content, norm))
        for block in self.blocks:
            x = block(x, norm)
        for layer in self.up:
            x = norm(layer(joined(x)), pooled=True).relu()
        return self.head.picture(joined(x), source)
