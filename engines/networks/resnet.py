"""The ResNet generator of Zhu's CycleGAN (2017), which Park's CUT uses too."""

from torch import Tensor, nn

from engines.networks.generator import Generator, Normaliser
from engines.networks.layers import Residual, conv, rectified, widths_of


class Resnet(Generator):
    def __init__(self, width: int = 64, blocks: int = 9) -> None:
        super().__init__()
        self.settings = {"width": width, "blocks": blocks}
        steps = (width, 2 * width), (2 * width, 4 * width)
        self.down = nn.ModuleList([conv(3, width, 7), *(nn.Conv2d(*s, 3, 2, 1) for s in steps)])
        self.blocks = nn.ModuleList(Residual(4 * width) for _ in range(blocks))
        self.up = nn.ModuleList(nn.ConvTranspose2d(b, a, 3, 2, 1, 1) for a, b in steps[::-1])
        self.head = conv(width, 3, 7)
        self.norm_widths = widths_of(self.down, self.blocks, self.up)

    def paint(self, rgb: Tensor, grain: Tensor, norm: Normaliser) -> Tensor:
        x = rectified(self.down, rgb * 2 - 1, norm)
        for block in self.blocks:
            x = block(x, norm)
        return self.head(rectified(self.up, x, norm)).tanh() / 2 + 0.5
