"""The real-time generator: a small U-net with conditional instance normalisation (CIN).

Normalisation is confined to 1/4 and 1/8 size, where it is cheap. A `versatile` painter, which many
styles can share, also lets each style rescale the layers at 1/2 size and the colours, and decide
where the grain shows. If it also `recolours`, the style holds a whole palette.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from engines.networks.generator import Generator, Normaliser
from engines.networks.palette import PALETTE_WIDTH, PaletteReader, coloured
from engines.temporal.grain import GRAIN_CHANNELS


def _conv(inputs: int, outputs: int, kernel: int = 3) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2)


def _halving_conv(inputs: int, outputs: int) -> nn.Conv2d:
    # An even kernel keeps the cells centred on those that doubling makes again.
    return nn.Conv2d(inputs, outputs, 4, stride=2, padding=1)


def _double_and_join(coarse: Tensor, skip: Tensor) -> Tensor:
    return torch.cat([F.interpolate(coarse, scale_factor=2.0), skip], 1)


def _tinted(colours: Tensor, saturation: Tensor, bias: Tensor) -> Tensor:
    """Scale the distance from grey of red, green and blue, and make RGB of them."""
    # As flat planes, because OpenVINO cannot vectorise three interleaved channels.
    red, green, blue = (planes := colours.flatten(2)).split(1, 1)
    grey = (red + green + blue) / 3
    return (grey + saturation[..., 0] * (planes - grey) + bias[..., 0]).sigmoid().view_as(colours)


class Painter(Generator):
    # Bounds the gain on a blank or black frame, where there is only sensor noise to amplify.
    variance_floor = 1e-3
    grainy = True

    def __init__(
        self, width: int = 80, blocks: int = 4, versatile: bool = False, recolours: bool = False
    ) -> None:
        super().__init__()
        self.settings = {
            "width": width,
            "blocks": blocks,
            "versatile": versatile,
            "recolours": recolours,
        }
        self._versatile, self._recolours = versatile, recolours and versatile
        self.stem = _halving_conv(3, 16)
        self.down_quarter = _halving_conv(16, 32)
        self.grain = _conv(GRAIN_CHANNELS, 16)
        self.down_eighth = _halving_conv(48, width)
        self.block_entries = nn.ModuleList(_conv(width, width) for _ in range(blocks))
        self.block_exits = nn.ModuleList(_conv(width, width) for _ in range(blocks))
        self.narrow = _conv(width, 48, kernel=1)
        self.up_quarter = _conv(96, 48)
        self.strokes = _conv(48, 32)
        self.up_half = _conv(48, 32)
        self.head = _conv(32, 12)
        self.norm_widths = [32, width, *[width] * blocks, 48, 48, 32]
        if versatile:
            self.grain_gate = _conv(32, 16)
            self.norm_widths = [32, 16, *self.norm_widths[1:], 16, 32, 3]
            self.norm_widths += [PALETTE_WIDTH] * recolours
        with torch.no_grad():
            for layer in (self.stem, self.down_quarter, self.up_half):
                nn.init.kaiming_normal_(layer.weight)
            # Equal sub-pixel filters start without a checkerboard.
            for parameter in self.head.parameters():
                parameter.copy_(parameter[::4].repeat_interleave(4, 0))

    def neutral_style(self) -> Tensor:
        style = super().neutral_style()
        if self._recolours:
            style[:, -PALETTE_WIDTH:] = PaletteReader()(torch.randn(1, 3, 64, 64))[0]
        return style

    def paint(self, rgb: Tensor, grain: Tensor, norm: Normaliser) -> Tensor:
        half = self.stem(rgb * 2 - 1).relu()
        scene, grain = norm(self.down_quarter(half)).relu(), self.grain(grain).relu()
        if self._versatile:
            grain = grain * norm.rescale(self.grain_gate(scene)).sigmoid() * 2
        quarter = torch.cat([scene, grain], 1)
        body = norm(self.down_eighth(quarter)).relu()
        for entry, exit_ in zip(self.block_entries, self.block_exits, strict=True):
            body = body + exit_(norm(entry(body)).relu())
        rising = _double_and_join(norm(self.narrow(body)).relu(), quarter)
        rising = norm(self.strokes(norm(self.up_quarter(rising)).relu())).relu()
        if self._versatile:
            rising = self.up_half(_double_and_join(rising, norm.rescale(half).relu()))
            colours = F.pixel_shuffle(self.head(norm.rescale(rising).relu()).float(), 2)
            if self._recolours:
                # Normalised first, or training wins steadiness by fading the painting's colours.
                colours = norm(colours)
                return coloured(colours, torch.stack(norm.gain_and_bias(colours.dtype), 1))
            return _tinted(colours, *norm.gain_and_bias(colours.dtype))
        colours = self.head(self.up_half(_double_and_join(rising, half)).relu()).float()
        return F.pixel_shuffle(colours.sigmoid(), 2)
