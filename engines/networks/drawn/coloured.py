"""Pigment on paper: the watercolour and the pastel."""

import torch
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


class Watercolour(Medium):
    """Washes laid over each other, each darker at its rim where the pigment dried."""

    screens = Screen(3.4, 10), Screen(4.6, 70), Screen(3.9, 130)
    line_width = 0.65

    def draw(self, sheet: Sheet) -> tuple[Tensor, Tensor]:
        luma, chroma = flattened(sheet.yuv, 0.14, self.resample).split([1, 2], 1)
        tooth = sum(self.strokes(sheet, number, 1) for number in range(3))
        ripple, other, facets, pools = self.resample.like(sheet.noise, luma).split(1, 1)
        guide = ink_guide(sheet.yuv)
        lines, spots = self.contours(sheet.yuv), dark_spots(guide, self.resample)
        depth = 1 - lifted(luma, 0.62)
        washes = 7 * (depth + 0.004 * ripple + 0.012 * pools)
        within = washes - washes.floor()
        wet = ramp(within, 0.0, 0.08)
        rim = wet * (1 - within).square().square()
        depth = depth + 0.075 * (wet - within - 0.6 + 0.75 * rim)
        grain = 0.11 * pools + 0.09 * facets + 0.05 * other + 0.035 * tooth
        depth = (depth + depth * (1 - depth) * grain).relu()
        # A painter leaves a sliver of paper between two wet washes.
        depth = depth * (1 - (1 - depth) * ramp(0.3 * pools - lines, 0.9, 1.8))
        depth = depth + 0.42 * spots * (1 - depth)
        pencil = 0.25 * ramp(sheet.enlarged(lines), 0.8, 2.2)
        bleed = 0.006 * torch.cat([pools + 0.5 * facets, -0.6 * facets], 1)
        chroma = (vivid(chroma, 0.8) * (1 + grain / 2) + bleed) * ramp(depth, 0.0, 0.2)
        return sheet.enlarged(0.99 - 0.88 * depth) * (1 - pencil), chroma


class Pastel(Medium):
    """Slanting strokes of chalk, warm beside cool, that skip over the tooth of a toned paper."""

    screens = Screen(8.5, 55), Screen(4.4, 62), Screen(2.7, 50), Screen(2.8, 150)
    line_width = 0.75

    def draw(self, sheet: Sheet) -> tuple[Tensor, Tensor]:
        luma, chroma = flattened(sheet.yuv, 0.13, self.resample).split([1, 2], 1)
        broad, narrow = self.strokes(sheet, 0, 0.7), self.strokes(sheet, 1, 0.6)
        tooth = 0.7 * self.strokes(sheet, 2, 0.8) + 0.6 * self.strokes(sheet, 3, 1)
        guide = ink_guide(sheet.yuv)
        spots = dark_spots(guide, self.resample)
        lines = ramp(self.contours(sheet.yuv) - 0.4 * tooth, 0.5, 2.2).maximum(spots)
        # Each tone is one stick of chalk, and two sticks meet in a fringe of strokes.
        tones = terraced(lifted(luma, 0.36) + 0.028 * (broad + narrow), 1 / 8, 2.5)
        chalk = sheet.enlarged((0.08 + 0.9 * tones + 0.016 * narrow) * (1 - 0.42 * lines))
        bare = 0.34 * ramp(sheet.enlarged(tooth - 0.4 * narrow), 0.3, 1.5)
        tints = torch.cat([-0.009 * broad, 0.005 * (broad - narrow)], 1)
        return chalk + bare * (0.6 - chalk), vivid(chroma, 0.9) * (1 + 0.1 * narrow) + tints
