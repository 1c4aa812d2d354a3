"""The real-time generator: a small U-net with conditional instance normalisation (CIN).

Normalisation is confined to 1/4 and 1/8 size, where it is cheap. A `versatile` painter, which many
styles can share, also lets each style rescale the layers at 1/2 size and the colours, and decide
where the grain shows.
"""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from engines.grain import GRAIN_CHANNELS

# Bounds the gain on a blank or black frame, where there is only sensor noise to amplify.
VARIANCE_FLOOR = 1e-3


def _conv(inputs: int, outputs: int, kernel: int = 3) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2)


def _halving_conv(inputs: int, outputs: int) -> nn.Conv2d:
    # An even kernel keeps the cells centred on those that doubling makes again.
    return nn.Conv2d(inputs, outputs, 4, stride=2, padding=1)


def _double_and_join(coarse: Tensor, skip: Tensor) -> Tensor:
    return torch.cat([F.interpolate(coarse, scale_factor=2.0), skip], 1)


def _tinted(colours: Tensor, saturation: Tensor, bias: Tensor) -> Tensor:
    """Scale the distance from grey of red, green and blue, each of which has four sub-pixels."""
    planes = colours.split(4, 1)
    grey = (planes[0] + planes[1] + planes[2]) / 3
    parts = zip(planes, saturation.split(1, 1), bias.split(1, 1), strict=True)
    return torch.cat([grey + gain * (plane - grey) + shift for plane, gain, shift in parts], 1)


class _Normaliser:
    """CIN and ReLU for each layer in turn, with statistics carried over from earlier frames."""

    def __init__(self, widths: list[int], style: Tensor, past: Tensor | None, carry: Tensor | None):
        def per_layer(pairs: Tensor) -> Iterator[Tensor]:
            return iter(pairs[..., None, None].split(widths, 2))

        self._styles = per_layer(style)
        self._past = None if past is None else per_layer(past)
        self._carry = carry
        self.statistics: list[Tensor] = []

    def __call__(self, features: Tensor) -> Tensor:
        # FP32, because these sums overflow in FP16.
        wide = features.float()
        moments = torch.stack([x.mean((2, 3), keepdim=True) for x in (wide, wide * wide)], 1)
        if self._past is not None and self._carry is not None:
            moments = moments + self._carry * (next(self._past) - moments)
        self.statistics.append(moments.flatten(2))
        mean, mean_square = moments.unbind(1)
        gain, bias = next(self._styles).unbind(1)
        scale = gain * torch.rsqrt((mean_square - mean * mean).relu() + VARIANCE_FLOOR)
        return (wide * scale + (bias - mean * scale)).to(features.dtype).relu()

    def gain_and_bias(self, dtype: torch.dtype) -> tuple[Tensor, ...]:
        """The style's numbers for the next layer, when that one is not normalised."""
        pair = next(self._styles)
        if self._past is not None:  # so that the statistics keep the style vector's shape
            self.statistics.append(next(self._past).flatten(2))
        return pair.to(dtype).unbind(1)

    def rescale(self, features: Tensor) -> Tensor:
        gain, bias = self.gain_and_bias(features.dtype)
        return features * gain + bias


class Painter(nn.Module):
    """Paints RGB in 0..1. Sides must be multiples of 8."""

    def __init__(self, width: int = 80, blocks: int = 4, versatile: int = False) -> None:
        super().__init__()
        self.settings = {"width": width, "blocks": blocks, "versatile": versatile}
        self._versatile = versatile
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
        with torch.no_grad():
            for layer in (self.stem, self.down_quarter, self.up_half):
                nn.init.kaiming_normal_(layer.weight)
            # Equal sub-pixel filters start without a checkerboard.
            for parameter in self.head.parameters():
                parameter.copy_(parameter[::4].repeat_interleave(4, 0))

    def neutral_style(self) -> Tensor:
        """The style vector that training starts from: a row of gains and a row of biases."""
        return torch.tensor([[1.0], [0.0]]).repeat(1, sum(self.norm_widths))

    def forward(
        self,
        rgb: Tensor,
        grain: Tensor,
        style: Tensor,
        past_statistics: Tensor | None = None,
        carry: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Return the painting and the statistics used, of which `carry` is the past's share."""
        norm = _Normaliser(self.norm_widths, style, past_statistics, carry)
        half = self.stem(rgb * 2 - 1).relu()
        scene, grain = norm(self.down_quarter(half)), self.grain(grain).relu()
        if self._versatile:
            grain = grain * norm.rescale(self.grain_gate(scene)).sigmoid() * 2
        quarter = torch.cat([scene, grain], 1)
        body = norm(self.down_eighth(quarter))
        for entry, exit_ in zip(self.block_entries, self.block_exits, strict=True):
            body = body + exit_(norm(entry(body)))
        rising = norm(self.up_quarter(_double_and_join(norm(self.narrow(body)), quarter)))
        rising = norm(self.strokes(rising))
        if self._versatile:
            rising = self.up_half(_double_and_join(rising, norm.rescale(half).relu()))
            colours = self.head(norm.rescale(rising).relu()).float()
            colours = _tinted(colours, *norm.gain_and_bias(colours.dtype))
        else:
            colours = self.head(self.up_half(_double_and_join(rising, half)).relu()).float()
        return F.pixel_shuffle(colours.sigmoid(), 2), torch.cat(norm.statistics, 2)
