"""Lines of one colour on paper: the pencil drawing and the engraving."""

import torch
from torch import Tensor

from engines.networks.drawn.filters import ink_guide, ramp
from engines.networks.drawn.medium import Medium, Sheet
from engines.resample import Resampler, size_of
from engines.temporal.screens import Screen


def _shading(sheet: Sheet, resample: Resampler) -> tuple[Tensor, Tensor]:
    """Luma with more local contrast, as one ink has few tones; and its blur at the noise's size."""
    luma, cells = ink_guide(sheet.yuv), size_of(sheet.noise)
    broad = resample(luma, cells, 2.5)
    around = resample.like(broad, luma)
    return (luma + (luma - around) * 0.35 / (around + 0.25)).clamp(0, 1), broad


def _paper_tint(sheet: Sheet, warmth: float) -> Tensor:
    ones = torch.ones_like(sheet.noise[:, :1])
    return torch.cat([-warmth * ones, 0.55 * warmth * ones], 1)


class Pencil(Medium):
    """Graphite: loose hatching that crosses in the shadows, a smudged tone, and outlines."""

    screens = Screen(2.6, 59), Screen(3.9, 52), Screen(3.0, 125)
    line_width = 0.6

    def draw(self, sheet: Sheet) -> tuple[Tensor, Tensor]:
        tone, _ = _shading(sheet, self.resample)
        hatch = self.strokes(sheet, 0, 0.55) + 0.6 * self.strokes(sheet, 1, 0.55)
        cross = self.strokes(sheet, 2, 0.45)
        light, deep = ramp(tone, 0.88, 0.0), ramp(tone, 0.26, 0.0)
        marks = light * (0.18 + 0.54 * light + 0.19 * hatch).relu() + deep * (0.06 + 0.11 * cross)
        lines = self.contours(sheet.yuv) * (1 + 0.15 * cross)
        graphite = 0.66 * ramp(sheet.enlarged(lines), 0.4, 2.1)
        return sheet.enlarged(0.97 - marks) * (1 - graphite), _paper_tint(sheet, 0.01)


class Engraving(Medium):
    """Parallel lines that swell with the shade and bend over the forms, as on a banknote."""

    screens = Screen(2.9, 28), Screen(3.1, 130)
    line_width = 0.6

    def draw(self, sheet: Sheet) -> tuple[Tensor, Tensor]:
        tone, broad = _shading(sheet, self.resample)
        tone = tone * 1.6 / (1 + 0.6 * tone)
        swell = self.wave(sheet, 0, 22 * broad) + (1.15 - 2.3 * tone).clamp(max=0.2)
        cross = self.wave(sheet, 1, 10 * broad) + 0.9 - 5.5 * tone
        clear = ramp(sheet.enlarged(swell), 0.8, -0.8) * ramp(sheet.enlarged(cross), 0.8, -0.8)
        outlines = ramp(sheet.enlarged(self.contours(sheet.yuv)), 0.6, 1.6)
        # Some plain tone, as a print seen from a step away has, keeps small things legible.
        clear = clear + 0.4 * (sheet.enlarged(tone) - clear)
        return 0.12 + 0.82 * clear * (1 - 0.9 * outlines), _paper_tint(sheet, 0.025)
