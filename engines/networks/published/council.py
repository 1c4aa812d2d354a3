"""A member of Nizan and Tal's Council-GAN (2020). Its focus map says where its picture shows."""

from torch import Tensor

from engines.networks.generator import Normaliser
from engines.networks.published.munit import AdainDecoded

LEAST_FOCUS = 0.4  # at 0, a member hides its first poor pictures, and never learns


def focused(decoded: Tensor, rgb: Tensor) -> Tensor:
    """Mix the decoder's RGB into the source, by the focus map in its fourth channel."""
    focus = LEAST_FOCUS + (1 - LEAST_FOCUS) * decoded[:, 3:]
    return rgb + focus * (decoded[:, :3] - rgb)


class CouncilMember(AdainDecoded):
    """MUNIT's decoder, with a focus map as a fourth output."""

    def __init__(self, width: int = 64, blocks: int = 4, bypass: bool = False) -> None:
        super().__init__(width, blocks, bypass, outputs=4)

    def paint(self, rgb: Tensor, noise: Tensor, norm: Normaliser) -> Tensor:
        return focused(super().paint(rgb, noise, norm), rgb)
