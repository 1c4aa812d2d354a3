"""Johnson's transform network (2016), with instance normalisation and resize-convolutions.

With a vector for each of several styles, it is also Dumoulin's CIN network (2017).
"""

from torch import Tensor, nn

from engines.networks.generator import Generator, Normaliser
from engines.networks.layers import Residual, conv, doubled, rectified, widths_of


class Johnson(Generator):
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

    def paint(self, rgb: Tensor, grain: Tensor, norm: Normaliser) -> Tensor:
        x = rectified(self.down, rgb, norm)
        for block in self.blocks:
            x = block(x, norm)
        for layer in self.up:
            x = norm(layer(doubled(x))).relu()
        return self.head(x)
