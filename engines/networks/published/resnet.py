"""The ResNet generator of Zhu's CycleGAN (2017), which UNIT, CUT and SPatchGAN use too."""

from torch import Tensor, nn

from engines.networks.generator import Generator, Normaliser
from engines.networks.published.layers import Head, Norm, Residual, conv, rectified, widths_of


class Resnet(Generator):
    """So many `halvings` by strided convolutions, residual `blocks`, and the way back up."""

    def __init__(
        self, width: int = 64, blocks: int = 9, halvings: int = 2, bypass: bool = False
    ) -> None:
        super().__init__()
        self.settings = {"width": width, "blocks": blocks, "halvings": halvings, "bypass": bypass}
        steps = [(width * 2**n, width * 2 ** (n + 1)) for n in range(halvings)]
        self.down = nn.ModuleList([conv(3, width, 7), *(nn.Conv2d(*s, 3, 2, 1) for s in steps)])
        self.blocks = nn.ModuleList(Residual(width * 2**halvings) for _ in range(blocks))
        self.up = nn.ModuleList(nn.ConvTranspose2d(b, a, 3, 2, 1, 1) for a, b in steps[::-1])
        self.head = Head(width, 3, 7, bypass)
        self.norm_widths = widths_of(self.down, self.blocks, self.up)
        self.middle = (blocks + 1) // 2  # the first block of the decoder

    def levels(self, rgb: Tensor, norm: Norm) -> list[Tensor]:
        """The pixels, and what each layer of the encoder makes of them."""
        levels = [rgb * 2 - 1]
        for layer in self.down:
            levels.append(norm(layer(levels[-1])).relu())
        for block in list(self.blocks)[: self.middle]:
            levels.append(block(levels[-1], norm))
        return levels

    def picture(self, x: Tensor, source: Tensor, norm: Norm) -> Tensor:
        for block in list(self.blocks)[self.middle :]:
            x = block(x, norm)
        return self.head.picture(rectified(self.up, x, norm), source)

    def paint(self, rgb: Tensor, noise: Tensor, norm: Normaliser) -> Tensor:
        return self.picture(self.levels(rgb, norm)[-1], rgb, norm)
