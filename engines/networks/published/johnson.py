"""Johnson's transform network (2016), as it was published and as it is now used."""

from torch import Tensor, nn

from engines.networks.generator import Generator, Normaliser
from engines.networks.published.layers import (
    BatchNorms,
    Norm,
    Residual,
    conv,
    doubled,
    rectified,
    start_grey,
    widths_of,
)


class Johnson(Generator):
    """With instance normalisation and resize-convolutions, which is Dumoulin's CIN network too."""

    def __init__(self, width: int = 32, blocks: int = 5) -> None:
        super().__init__()
        self.settings = {"width": width, "blocks": blocks}
        self.down = nn.ModuleList(
            [conv(3, width, 9), conv(width, 2 * width, 3, 2), conv(2 * width, 4 * width, 3, 2)]
        )
        self.blocks = nn.ModuleList(Residual(4 * width) for _ in range(blocks))
        self.up = nn.ModuleList([conv(4 * width, 2 * width), conv(2 * width, width)])
        self.head = conv(width, 3, 9)
        self.norm_widths = widths_of(self.down, self.blocks, self.up)
        start_grey(self.head)

    def paint(self, rgb: Tensor, noise: Tensor, norm: Normaliser) -> Tensor:
        return self._decode(rectified(self.down, rgb, norm), norm)

    def _decode(self, x: Tensor, norm: Norm) -> Tensor:
        for block in self.blocks:
            x = block(x, norm)
        for layer in self.up:
            x = norm(layer(doubled(x))).relu()
        return self.head(x)


class OriginalJohnson(Johnson):
    """With batch normalisation, fractionally strided convolutions and a scaled tanh."""

    def __init__(self, width: int = 32, blocks: int = 5) -> None:
        super().__init__(width, blocks)
        self.up = nn.ModuleList(
            nn.ConvTranspose2d(2 * n, n, 3, 2, 1, 1) for n in (2 * width, width)
        )
        self.norms, self.norm_widths = BatchNorms(self.norm_widths), (3,)

    def paint(self, rgb: Tensor, noise: Tensor, norm: Normaliser) -> Tensor:
        batch_norm = self.norms.in_turn()
        x = rectified(self.down, rgb, batch_norm)
        for block in self.blocks:
            x = block(x, batch_norm)
        return norm.rescale(self.head(rectified(self.up, x, batch_norm))).tanh() / 2 + 0.5
