"""The fastest generator: a U-net that never works above a quarter of the picture's size.

Each 4×4 cell of pixels is folded into channels at the start, and unfolded at the end, so nearly all
the time goes to wide convolutions. It uses no statistics of the whole frame: a thing is stylized in
the same way whatever else is in view. A style gives each layer a gain and a bias (FiLM).
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from engines.layout import Size
from engines.networks.generator import Generator, Normaliser, Shapes
from engines.resample import size_of
from engines.temporal.noise import NOISE_CELL, NOISE_CHANNELS

FOLDED = 3 * NOISE_CELL**2
NOISE_WIDTH = 16


def _conv(inputs: int, outputs: int, kernel: int = 3) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2)


def _unfolded(cells: Tensor) -> Tensor:
    """As `pixel_shuffle`, but in one move from channels-last, where OpenVINO would make two."""
    rows, columns = size_of(cells)
    pixels = cells.permute(0, 2, 3, 1).reshape(-1, rows, columns, 3, NOISE_CELL, NOISE_CELL)
    return pixels.permute(0, 3, 1, 4, 2, 5).reshape(-1, 3, rows * NOISE_CELL, columns * NOISE_CELL)


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.entry, self.exit = _conv(width, width), _conv(width, width)

    def forward(self, x: Tensor, norm: Normaliser) -> Tensor:
        return norm.rescale(x + self.exit(norm.rescale(self.entry(x)).relu())).relu()


class UNet(Generator):
    """`fine`, `middle` and `coarse` are its channels at 1/4, 1/8 and 1/16 size."""

    bounded = True

    def __init__(
        self, fine: int = 64, middle: int = 80, coarse: int = 128, blocks: int = 2
    ) -> None:
        super().__init__()
        self.settings = {"fine": fine, "middle": middle, "coarse": coarse, "blocks": blocks}
        self.stem, self.noise = _conv(FOLDED, FOLDED), _conv(NOISE_CHANNELS, NOISE_WIDTH)
        self.down_eighth = nn.Conv2d(FOLDED + NOISE_WIDTH, middle, 4, 2, 1)
        self.skip_eighth = _conv(middle, middle)
        # With one more cell of padding, an odd side loses nothing.
        self.down_sixteenth = nn.Conv2d(middle, coarse, 4, 2, 2)
        self.coarse = nn.ModuleList(_Block(coarse) for _ in range(blocks))
        self.up_eighth = _conv(coarse, middle, 1)
        self.middle = nn.ModuleList(_Block(middle) for _ in range(blocks))
        self.up_quarter, self.skip_quarter = (
            _conv(middle, fine, 1),
            _conv(FOLDED + NOISE_WIDTH, fine, 1),
        )
        self.strokes, self.head = _Block(fine), _conv(fine, FOLDED)
        self.norm_widths = [FOLDED, NOISE_WIDTH, middle, middle, *[coarse] * (1 + 2 * blocks)]
        self.norm_widths += [*[middle] * (1 + 2 * blocks), *[fine] * 3]
        self._initialise()

    @torch.no_grad()
    def _initialise(self) -> None:
        for name, layer in self.named_modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight)
                layer.weight.mul_(0.25 if name.endswith(("exit", "head")) else 0.9)
        # Pictures differ far more in their means than in their detail, which must be seen too.
        self.stem.weight.sub_(0.8 * self.stem.weight.mean((1, 2, 3), keepdim=True)).mul_(3)
        # Equal sub-pixel filters start without a checkerboard.
        for parameter in self.head.parameters():
            parameter.copy_(parameter[:: NOISE_CELL**2].repeat_interleave(NOISE_CELL**2, 0))

    def state_shapes(self, size: Size) -> Shapes:
        return {}

    def paint(self, rgb: Tensor, noise: Tensor, norm: Normaliser) -> Tensor:
        def styled(features: Tensor) -> Tensor:
            return norm.rescale(features).relu()

        scene = styled(self.stem(F.pixel_unshuffle(rgb * 2 - 1, NOISE_CELL)))
        quarter = torch.cat([scene, styled(self.noise(noise))], 1)
        eighth = styled(self.skip_eighth(styled(self.down_eighth(quarter))))
        x = styled(self.down_sixteenth(eighth))
        for block in self.coarse:
            x = block(x, norm)
        (rows, columns), x = size_of(eighth), F.interpolate(self.up_eighth(x), scale_factor=2.0)
        x = styled(eighth + x[..., 1 : 1 + rows, 1 : 1 + columns])
        for block in self.middle:
            x = block(x, norm)
        x = styled(self.skip_quarter(quarter) + F.interpolate(self.up_quarter(x), scale_factor=2.0))
        return _unfolded(self.head(self.strokes(x, norm)).float().sigmoid())
