"""Flat colour inside ink outlines: the cartoon and the comic."""

from torch import Tensor

from engines.networks.drawn.filters import (
    dark_spots,
    flattened,
    ink_guide,
    lifted,
    ramp,
    terraced,
    vivid,
)
from engines.networks.drawn.medium import Medium, Sheet
from engines.temporal.screens import Screen


class Cartoon(Medium):
    """Cel shading: a few flat tones of each colour."""

    line_width = 0.7

    def draw(self, sheet: Sheet) -> tuple[Tensor, Tensor]:
        luma, chroma = flattened(sheet.yuv, 0.14, self.resample).split([1, 2], 1)
        guide = ink_guide(sheet.yuv)
        spots = dark_spots(guide, self.resample)
        lines = self.contours(sheet.yuv) + 0.7 * spots
        cels = terraced(sheet.enlarged(lifted(luma, 0.5) * (1 - 0.35 * spots)), 1 / 10, 6)
        ink = ramp(sheet.enlarged(lines), 0.85, 1.55)
        return cels * (1 - 0.75 * ink), vivid(chroma, 0.7) * (1 - 0.4 * ramp(lines, 0.85, 1.55))


class Comic(Medium):
    """Bold ink and solid blacks, over bright colours that a halftone screen shades."""

    screens = Screen(4.2, 45), Screen(4.2, 135)
    line_width = 0.8

    def draw(self, sheet: Sheet) -> tuple[Tensor, Tensor]:
        luma, chroma = flattened(sheet.yuv, 0.12, self.resample).split([1, 2], 1)
        guide = ink_guide(sheet.yuv)
        spots = dark_spots(guide, self.resample)
        lines = self.contours(sheet.yuv) + 0.7 * spots + 2.2 * ramp(luma, 0.11, 0.03)
        dots = (self.wave(sheet, 0) + self.wave(sheet, 1)) / 2 - 1.25 + 1.9 * ramp(luma, 0.72, 0.0)
        paint = terraced(sheet.enlarged(lifted(luma, 0.66) * (0.97 - 0.3 * spots)), 1 / 7, 5)
        shaded = paint * (1 - 0.26 * ramp(sheet.enlarged(dots), -0.25, 0.25))
        ink = ramp(sheet.enlarged(lines), 0.85, 1.4)
        return shaded + ink * (0.05 - shaded), vivid(chroma, 1.2) * (1 - ramp(lines, 0.85, 1.4))
