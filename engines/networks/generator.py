"""What all generators share: their call, and normalisation that is steady in time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from engines.layout import Size
from engines.resample import local_mean, size_of

TORCH_EPSILON = 1e-5
SAMPLED_ROWS = 3  # weighted statistics read one in so many; an even step would follow the lattice
STATISTICS_PACE = 3  # they forget so many times faster than the history, to keep up with exposure
# The rest of the frame counts this much, so that a style with no region stays finite.
EMPTY_REGION = 1e-3

Tensors = dict[str, Tensor]
Shapes = dict[str, tuple[int, ...]]


@dataclass(frozen=True)
class Past:
    """What a generator may know of the frames before this one."""

    # [1, 4, H, W], worked out only if it is called: the warped previous stylized frame as RGB in
    # 0..1, and its occlusion mask. Both are 0 where the history is not valid.
    previous: Callable[[], Tensor]
    weight: Tensor  # [1]: the history weight, which is 0 at a cut
    state: Mapping[str, Tensor]  # the tensors of `Generator.state_shapes`, unwarped


class Normaliser:
    """Normalises each layer in turn, with statistics carried over from earlier frames.

    The style vector is a row of gains and a row of biases, for all the layers side by side.
    Given a `share`, [1, 1, H, W], there are two vectors for one picture, and the first has that
    share of each pixel.
    """

    def __init__(
        self,
        widths: Sequence[int],
        style: Tensor,
        past: Tensor | None,
        history_weight: Tensor | None,
        variance_floor: float,
        share: Tensor | None = None,
    ) -> None:
        def per_layer(pairs: Tensor) -> Iterator[Tensor]:
            return iter(pairs[..., None, None].split(list(widths), 2))

        self._styles = per_layer(style)
        self._past = None if past is None else per_layer(past)
        self._weight, self._floor = history_weight, variance_floor
        self.statistics: list[Tensor] = []
        self.emphasis: Tensor | None = None  # [N, 1, h, w]: how much each place counts
        self._shares = [] if share is None else [share]  # halved again and again

    def _share_like(self, picture: Tensor) -> Tensor:
        rows = size_of(picture)[0]
        while size_of(self._shares[-1])[0] > rows:
            self._shares.append(local_mean(self._shares[-1], 1, cell=2))
        return next(share for share in self._shares if size_of(share)[0] == rows)

    def spread(self, values: Tensor, like: Tensor) -> Tensor:
        """Two styles' values, [2, C, ...], each in its own region of a picture `like` this one."""
        if not self._shares:
            return values
        first, second = values.split(1)
        return second + self._share_like(like).to(values.dtype) * (first - second)

    def part_regions(self) -> None:
        """From here on, each of two styles takes its statistics from its own region."""
        if self._shares and self.emphasis is not None:
            share = self._share_like(self.emphasis).float()
            self.emphasis = self.emphasis * (torch.cat([share, 1 - share]) + EMPTY_REGION)

    def __call__(self, features: Tensor, *, pooled: bool = False, unbiased: bool = False) -> Tensor:
        """Each channel has its own statistics, unless they are `pooled`."""
        # FP32, because these sums overflow in FP16.
        counted = sample = wide = features.float()
        if self.emphasis is not None:
            sample, emphasis = (
                x[:, :, 1::SAMPLED_ROWS]
                for x in (wide, F.interpolate(self.emphasis, size_of(wide)))
            )
            counted = sample * (emphasis / emphasis.mean((2, 3), keepdim=True))
        moments = torch.stack(
            [x.mean((2, 3), keepdim=True) for x in (counted, counted * sample)], 1
        )
        if self._past is not None and self._weight is not None:
            moments = moments + self._weight * (next(self._past) - moments)
        self.statistics.append(moments.flatten(2))
        mean, mean_square = (moments.mean(2, keepdim=True) if pooled else moments).unbind(1)
        variance = (mean_square - mean * mean).relu()
        if unbiased:
            count = int(features.shape[2]) * int(features.shape[3])
            variance = variance * (count / (count - 1))
        gain, bias = next(self._styles).unbind(1)
        scale = gain * torch.rsqrt(variance + self._floor)
        scale, bias = (self.spread(x, wide) for x in (scale, bias - mean * scale))
        return (wide * scale + bias).to(features.dtype)

    def gain_and_bias(self, dtype: torch.dtype) -> tuple[Tensor, ...]:
        """The style's numbers for the next layer, when that one is not normalised."""
        pair = next(self._styles)
        # So that the statistics keep the style vector's shape.
        self.statistics.append((pair if self._past is None else next(self._past)).flatten(2))
        return pair.to(dtype).unbind(1)

    def numbers(self) -> Tensor:
        """The style's next columns as one row, for a network that keeps more than gains there."""
        return torch.cat(self.gain_and_bias(torch.float32), 1).flatten(1)

    def rescale(self, features: Tensor) -> Tensor:
        gain, bias = (self.spread(x, features) for x in self.gain_and_bias(features.dtype))
        return features * gain + bias


def as_columns(numbers: Tensor) -> Tensor:
    """Any numbers of a style, as columns of its vector. `Normaliser.numbers` undoes it."""
    return numbers.float().reshape(len(numbers), 2, -1)


def neutral_columns(count: int, like: Tensor) -> Tensor:
    """For layers that are normalised and no more."""
    ones = like.new_ones(len(like), count, dtype=torch.float32)
    return torch.stack([ones, 0 * ones], 1)


def deviation_and_mean(features: Tensor) -> Tensor:
    """The gains and biases that give other features these statistics."""
    variance, mean = torch.var_mean(features.float(), (2, 3))
    return torch.stack([(variance + TORCH_EPSILON).sqrt(), mean], 1)


class Generator(nn.Module):
    """Stylizes RGB in 0..1, with sides that are multiples of 8."""

    settings: Mapping[str, Any]  # the arguments that make it again
    norm_widths: Sequence[int]
    variance_floor = TORCH_EPSILON
    painting_side = 0  # the short side at which it reads a style image, if it can
    bounded = False  # whether its colours are always within 0..1
    takes_two_styles = False  # whether it can paint a region and the rest differently, in one pass

    def neutral_style(self) -> Tensor:
        """The style vector that training starts from."""
        return torch.tensor([[1.0], [0.0]]).repeat(1, sum(self.norm_widths))

    def paint(self, rgb: Tensor, noise: Tensor, norm: Normaliser) -> Tensor:
        raise NotImplementedError

    def forward(
        self,
        rgb: Tensor,
        noise: Tensor,
        style: Tensor,
        past_statistics: Tensor | None = None,
        history_weight: Tensor | None = None,
        share: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Return the stylized [N, 3, H, W], and the normalisation statistics that it used.

        `noise` is [N, 4, H/4, W/4]. `style` and the statistics are [N, 2, columns].
        `share` is as `Normaliser` takes it.
        """
        norm = Normaliser(
            self.norm_widths, style, past_statistics, history_weight, self.variance_floor, share
        )
        painted, statistics = self.paint(rgb, noise, norm).float(), torch.cat(norm.statistics, 2)
        return painted if self.bounded or self.training else painted.clamp(0, 1), statistics

    def state_shapes(self, size: Size) -> Shapes:
        """The FP32 tensors that it keeps between frames of this size. They start as zeros."""
        return {"statistics": (1, 2, sum(self.norm_widths))}

    def recur(
        self, rgb: Tensor, noise: Tensor, style: Tensor, past: Past, share: Tensor | None
    ) -> tuple[Tensor, Tensors]:
        """Stylize one frame of a stream, and return the new state too."""
        weight = past.weight**STATISTICS_PACE
        stylized, statistics = self(rgb, noise, style, past.state.get("statistics"), weight, share)
        return stylized, {"statistics": statistics} if "statistics" in past.state else {}


class AnyStyleGenerator(Generator):
    """One that takes its style from any style image."""

    painting_side = 512

    def encode(self, paintings: Tensor) -> Tensor:
        """A style vector for each."""
        raise NotImplementedError
