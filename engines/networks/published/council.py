"""A member of Nizan and Tal's Council-GAN (2020). Its focus map says where its picture shows."""

from torch import Tensor

from engines.networks.generator import Normaliser
from engines.networks.published.munit import AdainDecoded


def focused(decoded: Tensor, rgb: Tensor) -> Tensor:
    return rgb + decoded[:, 3:] * (decoded[:, :3] - rgb)


class CouncilMember(AdainDecoded):
    def __init__(self, width: int = 64, blocks: int = 4) -> None:
        super().__init__(width, blocks, outputs=4)

    def paint(self, rgb: Tensor, grain: Tensor, norm: Normaliser) -> Tensor:
        return focused(super().paint(rgb, grain, norm), rgb)
