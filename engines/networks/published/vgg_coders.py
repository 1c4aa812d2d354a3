"""VGG as an encoder, and its mirror image as a decoder, for the generators that are built on it."""

from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor, nn

from engines.networks.generator import AnyStyleGenerator
from engines.networks.published.layers import centre_square, conv, start_grey

VGG16, VGG19 = (2, 2, 3, 3, 3), (2, 2, 4, 4, 4)  # the convolutions in each stage
WIDTHS = (64, 128, 256, 512, 512)


class VggEncoder(nn.Module):
    """Gives relu1_1, relu2_1 and so on, up to the level asked for. It does not learn."""

    def __init__(self, depths: Sequence[int], levels: int = 4) -> None:
        super().__init__()
        self.entry = conv(3, 3, 1)  # scales the pixels as VGG was trained
        self.stages, inputs = nn.ModuleList(), 3
        for width, depth in zip(WIDTHS, [*depths[: levels - 1], 1], strict=False):
            self.stages.append(
                nn.ModuleList(conv(width if n else inputs, width) for n in range(depth))
            )
            inputs = width
        self.requires_grad_(False)

    def forward(self, rgb: Tensor, levels: int | None = None) -> list[Tensor]:
        x, firsts = self.entry(rgb), []
        for stage in self.stages:
            for number, layer in enumerate(stage.children()):
                x = layer(x).relu()
                if number == 0:
                    firsts.append(x)
                    if len(firsts) == (levels or len(self.stages)):
                        return firsts
            x = F.max_pool2d(x, 2, ceil_mode=True)
        raise ValueError(levels)


class VggDecoder(nn.Module):
    """From the features of one level to RGB. Its own layers are `thinning` times narrower."""

    def __init__(self, depths: Sequence[int], level: int = 4, thinning: int = 1) -> None:
        super().__init__()
        self.stages, inputs = nn.ModuleList(), WIDTHS[level - 1]
        for number in reversed(range(level - 1)):
            width = WIDTHS[number] // thinning
            stage = nn.Sequential(conv(inputs, width), nn.ReLU(), nn.Upsample(scale_factor=2))
            for _ in range(depths[number] - 1):
                stage.extend([conv(width, width), nn.ReLU()])
            self.stages.append(stage)
            inputs = width
        self.head = conv(inputs, 3)
        for layer in self.stages.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight)

        start_grey(self.head)

    def forward(self, x: Tensor, size: Sequence[int] | None = None) -> Tensor:
        """`size` is the picture's, where pooling has rounded its sides up."""
        for stage in self.stages:
            x = stage(x)
        return self.head(x if size is None else x[..., : size[0], : size[1]])


class MapHolder(AnyStyleGenerator):
    """One that keeps maps of VGG's features in its style vector, so its style images are square."""

    levels = 4

    def __init__(self, vgg19: bool, thinning: int, side: int) -> None:
        super().__init__()
        self.settings = {"vgg19": vgg19, "thinning": thinning, "side": side}
        self.painting_side, self._depths = side, VGG19 if vgg19 else VGG16
        self.vgg = VggEncoder(self._depths, self.levels)

    def _map_shape(self, level: int) -> tuple[int, int, int]:
        side = -(-self.painting_side // 2 ** (level - 1))
        return WIDTHS[level - 1], side, side

    def _read(self, paintings: Tensor) -> list[Tensor]:
        return self.vgg(centre_square(paintings, self.painting_side))
