"""What the media share: tone curves, contours, and flattening a picture into areas of colour.

Pictures are [1, C, H, W] at the working size. Luma is from 0 to 1, and chroma from -0.5 to 0.5.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from engines.resample import Resampler, local_mean, size_of
from engines.temporal.flow import gradients

CONTOUR_REACH, CONTOUR_LENGTH = 4, 2.0  # in pixels: the filter's radius, and its deviation along
SHADOW_FLOOR = 0.3  # contrast is relative to the light plus this, so a dark face has lines too
FAINTEST = 0.0105  # a relative contrast
CLUTTER = 0.48  # how much the contrast around a line counts against it
RIDGES, FAINTEST_RIDGE = 2.2, 0.0012  # the first is their weight beside the difference of Gaussians
DARK_SPOT = 0.11  # the relative contrast that counts half
CHROMA_WEIGHT = 8  # against luma, in a squared difference of colours
FLATTENING_STRIDES = 1, 2, 5  # in pixels at half size


def ramp(x: Tensor, zero: float, one: float) -> Tensor:
    """0 and 1 at these values and beyond them, and linear between."""
    return ((x - zero) / (one - zero)).clamp(0, 1)


def terraced(x: Tensor, step: float, steepness: float) -> Tensor:
    """Soft quantisation. A hard one would turn sensor noise into crawling edges."""
    place = x / step
    below = place.floor()
    return (below + ((place - below - 0.5) * steepness + 0.5).clamp(0, 1)) * step


def vivid(chroma: Tensor, gain: float) -> Tensor:
    """Weak colours gain the most, so that skin does not turn orange, and nothing clips."""
    strength = (chroma.square().sum(1, keepdim=True) + 1e-8).sqrt()
    return chroma * (1 + gain / (1 + (strength / 0.09).square()))


def lifted(luma: Tensor, share: float) -> Tensor:
    """Lighter mid-tones. The shadows hardly change, so dark skin is not bleached."""
    return luma + share * luma * (1 - luma) * (0.4 + luma)


def ink_guide(yuv: Tensor) -> Tensor:
    """Luma in which warm colours are darker, so that lips, hair and fur stand out as in print."""
    luma, blue, red = yuv.split(1, 1)
    return luma + 0.2 * blue - 0.25 * red


def _colour_sum(products: Tensor) -> Tensor:
    luma, blue, red = products.split(1, 1)
    return luma + CHROMA_WEIGHT * (blue + red)


def _shrunk(picture: Tensor, times: int, blur: float, resample: Resampler) -> Tensor:
    """With a Gaussian, in the new pixels. Means of cells would alias, and the lines would crawl."""
    rows, columns = size_of(picture)
    return resample(picture, (rows // times, columns // times), blur)


def _steerable_dog(width: float) -> Tensor:
    """[5, 1, K, K]: an elongated difference of Gaussians, as harmonics 0, 2, 4 of its angle."""
    y = torch.arange(-CONTOUR_REACH, CONTOUR_REACH + 1.0)[:, None]
    x, angle = y.T, (torch.arange(24) * math.pi / 24).view(-1, 1, 1)
    across, along = x * angle.cos() + y * angle.sin(), y * angle.cos() - x * angle.sin()
    narrow, wide = (
        (-(across / s).square() / 2 - (along / CONTOUR_LENGTH).square() / 2).exp()
        for s in (width, 1.8 * width)
    )
    dog = wide / wide.sum((1, 2), keepdim=True) - narrow / narrow.sum((1, 2), keepdim=True)
    harmonics = [2 * wave(n * angle) for n in (2, 4) for wave in (torch.cos, torch.sin)]
    return torch.stack([(dog * share).mean(0) for share in (angle**0, *harmonics)])[:, None]


class Contours(nn.Module):
    """Flow-based difference of Gaussians (Kang, Lee and Chui, 2007), with a steered filter.

    It smooths along the edge's direction, so lines are whole where a plain one's are dotted.
    """

    def __init__(self, width: float, resample: Resampler) -> None:
        super().__init__()
        self.filters, self._resample = nn.Buffer(_steerable_dog(width), persistent=False), resample

    def _structure(self, half: Tensor) -> tuple[Tensor, Tensor]:
        """Chroma's slope; and twice the gradient's angle, as a vector that is short in clutter."""
        across, down = gradients(half)
        tensor = [_colour_sum(x) for x in (across * across, down * down, across * down)]
        xx, yy, xy = self._resample(torch.cat(tensor, 1), size_of(half), 1.2).split(1, 1)
        direction = torch.cat([xx - yy, 2 * xy], 1) / (xx + yy + 1e-6)
        blue, red = (across * across + down * down)[:, 1:].split(1, 1)
        return (blue + red + 1e-6).sqrt(), direction

    def forward(self, yuv: Tensor) -> Tensor:
        """[1, 1, H, W]: about 1 or more where a line belongs, and below 0 beside it."""
        resample, half = self._resample, _shrunk(yuv, 2, 0.55, self._resample)
        slope, direction = self._structure(half)
        cos, sin = resample.like(direction, yuv, "lanczos").split(1, 1)
        padded = F.pad(ink_guide(yuv), [CONTOUR_REACH] * 4, "replicate")
        # Split as flat planes, which OpenVINO does ten times faster than interleaved channels.
        flat = F.conv2d(padded, self.filters.float()).flatten(2).split(1, 1)
        parts = [part.view_as(cos) for part in flat]
        steering = cos, sin, cos * cos - sin * sin, 2 * cos * sin
        dog = sum((part * share for part, share in zip(parts[1:], steering, strict=True)), parts[0])
        # A ridge in chroma's slope closes the outline where two colours have one lightness.
        ridge = resample.like(slope - resample(slope, size_of(slope), 1.3), dog, "lanczos")
        lines = dog + RIDGES * (ridge - FAINTEST_RIDGE).relu()
        clutter, light = (
            _shrunk(lines.abs(), 4, 1.6, resample),
            _shrunk(half[:, :1], 2, 1.0, resample),
        )
        # Leaves and stubble have edges in all directions, and would come out as specks.
        order = _shrunk(direction.square().sum(1, keepdim=True), 2, 0.8, resample)
        least = FAINTEST * (light + SHADOW_FLOOR) + CLUTTER * clutter
        return lines * resample.like((0.4 + 0.85 * order) / least, lines)


def dark_spots(luma: Tensor, resample: Resampler) -> Tensor:
    """From 0 to 1: what is much darker than its surroundings, such as irises and brows."""
    around = resample.like(_shrunk(luma, 4, 0.8, resample), luma)
    depth = ((around - luma) / (around + SHADOW_FLOOR)).relu() / DARK_SPOT
    return depth * depth / (1 + depth * depth)


def _diffused(yuv: Tensor, axis: int, stride: int, edge: float) -> Tensor:
    """Each pixel takes after the two a stride away, unless they differ by more than `edge`."""
    count = size_of(yuv)[axis - 2] - stride
    step = yuv.narrow(axis, stride, count) - yuv.narrow(axis, 0, count)
    flux = step * (1 + _colour_sum(step * step) / edge**2).square().reciprocal() / 3
    before, after = ([0, 0] * (3 - axis) + pair for pair in ([stride, 0], [0, stride]))
    return yuv + F.pad(flux, after) - F.pad(flux, before)


def flattened(yuv: Tensor, edge: float, resample: Resampler) -> Tensor:
    """Without texture weaker than `edge`, but with its outlines as sharp as they were."""
    flat = half = _shrunk(yuv, 2, 0.42, resample)
    for stride in FLATTENING_STRIDES:
        flat = _diffused(_diffused(flat, 3, stride, edge), 2, stride, edge)
    # The fine detail comes back only where the flat picture still has an edge.
    across, down = gradients(flat[:, :1])
    slope = local_mean(across * across + down * down, 3)
    sharp = slope / (slope + (edge / 2) ** 2)
    return resample.like(flat - sharp * half, yuv) + resample.like(sharp, yuv) * yuv
