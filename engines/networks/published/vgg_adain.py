"""Huang and Belongie's AdaIN (2017): VGG's relu4_1 takes the style image's mean and deviation."""

from torch import Tensor

from engines.networks.generator import AnyStyleGenerator, Normaliser, deviation_and_mean
from engines.networks.published.vgg_coders import VGG16, VGG19, WIDTHS, VggDecoder, VggEncoder


class VggAdain(AnyStyleGenerator):
    """VGG, AdaIN and a mirrored decoder, whose widths `thinning` divides."""

    norm_widths = (WIDTHS[3],)

    def __init__(self, vgg19: bool = False, thinning: int = 1) -> None:
        super().__init__()
        self.settings = {"vgg19": vgg19, "thinning": thinning}
        depths = VGG19 if vgg19 else VGG16
        self.vgg, self.decoder = VggEncoder(depths), VggDecoder(depths, 4, thinning)

    def encode(self, paintings: Tensor) -> Tensor:
        return deviation_and_mean(self.vgg(paintings)[-1])

    def paint(self, rgb: Tensor, noise: Tensor, norm: Normaliser) -> Tensor:
        return self.decoder(norm(self.vgg(rgb)[-1], unbiased=True))
