"""What every drawn look is given, and what it returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from engines.colour import YuvCoding
from engines.networks.drawn.filters import Contours
from engines.networks.generator import Generator, Normaliser
from engines.resample import Resampler, size_of
from engines.temporal.screens import Screen, at_rest, product, turned


@dataclass(frozen=True)
class Sheet:
    """A frame to draw. Its pictures are [1, C, H, W], at the working size unless stated."""

    yuv: Tensor  # luma from 0 to 1, and chroma from -0.5 to 0.5
    noise: Tensor  # the advected noise, [1, 4, H/4, W/4]
    phasors: Sequence[Tensor]  # [1, 2, H/4, W/4], for each of the medium's screens
    enlarged: Callable[[Tensor], Tensor]  # to the output's size


class Medium(Generator):
    """A way of drawing. It works out smooth fields, enlarges those, and only then makes them ink.

    So lines are crisp at any size. Its style vector is not used.
    """

    norm_widths = (1,)
    screens: ClassVar[tuple[Screen, ...]] = ()
    line_width: ClassVar[float] = 0.8  # a Gaussian's deviation, in working pixels

    def __init__(self) -> None:
        super().__init__()
        self.settings, self.resample = {}, Resampler()
        self.contours = Contours(self.line_width, self.resample)

    def draw(self, sheet: Sheet) -> tuple[Tensor, Tensor]:
        """Return luma at the output's size, and the two chroma planes at any size."""
        raise NotImplementedError

    def wave(self, sheet: Sheet, number: int, bend: Tensor | None = None) -> Tensor:
        """A screen's stripes, from -1 to 1. `bend` shifts them, in radians at the noise's size."""
        phasors = sheet.phasors[number] if bend is None else turned(sheet.phasors[number], bend)
        return self.screens[number].wave(phasors, size_of(sheet.yuv), self.resample)

    def strokes(self, sheet: Sheet, number: int, shortness: float) -> Tensor:
        """Gabor noise: a screen's stripes, broken into strokes of uneven weight. About unit RMS."""
        first, second, facets, billows = sheet.noise.split(1, 1)
        real, imaginary = [(first, second), (second, -first), (facets, first)][number % 3]
        weights = torch.cat([1 - shortness + shortness * real, shortness * imaginary], 1)
        phasors = turned(product(sheet.phasors[number], weights), 1.5 * (-1) ** number * billows)
        return self.screens[number].wave(phasors, size_of(sheet.yuv), self.resample)

    def paint(self, rgb: Tensor, noise: Tensor, norm: Normaliser) -> Tensor:
        """Each picture alone and at its own size, for whatever runs a network without the step."""
        norm.numbers()
        to_yuv = torch.tensor(YuvCoding(full_range=True).matrices[0, :, :3] / 255).to(rgb.device)
        pictures = []
        for one, own in zip(rgb.float().split(1), noise.float().split(1), strict=True):
            yuv, phasors = torch.einsum("oc,nchw->nohw", to_yuv, one), at_rest(own)
            with torch.autocast(rgb.device.type, enabled=False):
                luma, chroma = self.draw(
                    Sheet(yuv, own, [phasors] * len(self.screens), torch.clone)
                )
            pictures.append(torch.cat([luma, self.resample.like(chroma, luma)], 1))
        to_rgb = torch.tensor(YuvCoding(full_range=True).matrices[1, :, :3] * 255).to(rgb.device)
        return torch.einsum("oc,nchw->nohw", to_rgb, torch.cat(pictures))
