"""The generator of Li and Wand's MGAN (2016): fractionally strided convolutions decode relu4_1."""

from itertools import pairwise

from torch import Tensor, nn

from engines.networks.generator import Generator, Normaliser
from engines.networks.published.vgg_coders import VGG16, VGG19, WIDTHS, VggEncoder


class MganDecoder(Generator):
    """VGG as a fixed encoder, and a decoder with batch normalisation."""

    norm_widths = (3,)

    def __init__(self, width: int = 64, vgg19: bool = False) -> None:
        super().__init__()
        self.settings = {"width": width, "vgg19": vgg19}
        self.vgg = VggEncoder(VGG19 if vgg19 else VGG16)
        self.layers = nn.Sequential(
            nn.Conv2d(WIDTHS[3], 8 * width, 3, padding=1), nn.BatchNorm2d(8 * width), nn.ReLU()
        )
        for inputs, outputs in pairwise((8 * width, 4 * width, 2 * width)):
            doubling = nn.ConvTranspose2d(inputs, outputs, 4, 2, 1)
            self.layers.extend([doubling, nn.BatchNorm2d(outputs), nn.ReLU()])
        self.layers.append(nn.ConvTranspose2d(2 * width, 3, 4, 2, 1))

    def paint(self, rgb: Tensor, noise: Tensor, norm: Normaliser) -> Tensor:
        return norm.rescale(self.layers(self.vgg(rgb)[-1])).tanh() / 2 + 0.5
