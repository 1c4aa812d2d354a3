"""Colour grading: the last stage of a painter, which holds it to the source where that matters.

Skin keeps its lightness and a living hue, a dark scene stays dark, and captions show through.
Only local means are corrected, so the strokes stay. Small figures get quieter strokes, and their
contours drawn in. No loss can promise as much for a style image that the network has never seen.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from engines.networks.keyer import MATTE_CELL, Keyer
from engines.networks.palette import logits_of
from engines.resample import Resampler, local_mean

# A style's grade is [2, 3], for red, green and blue: how firmly skin's hue is held, and its tint.
GRADE_WIDTH = 3
USUAL_SKIN = (215, 165, 130)
HELD_HUE, OWN_HUE = 0.9, 0.5  # the latter share is the sitter's, and the rest is the style's
PAINTING_TINT = 0.25  # the most that a warm or a cool style image changes skin's tint
# Windows, in cells of the mattes.
LIGHTNESS_WINDOW, HUE_WINDOW, EXPOSURE_WINDOW, HOLE_WINDOW = 7, 3, 18, 22
OPEN_SHARE, HOLE_SHARE = 0.5, 0.68  # of skin in that last window
# In logits.
FREE_LIGHTNESS = 0.1  # on skin
HEADROOM, DARKEST = 1.25, -2.3  # a place may be so much lighter than its source, or than the latter
GREY_CHROMA, COLOURFUL_CHROMA = 0.1, 0.22  # the RMS chroma of a style image
# On a small figure, the shares of the strokes that give way, and of its own colour that comes back.
FIGURE_CALM, FIGURE_COLOUR = 0.4, 0.35
FIGURE_WINDOW, FIGURE_SPREAD = 15, 3.0  # in cells; and a gain on the matte's mean there
CONTOUR_WINDOW, FAINTEST_CONTOUR = 7, 0.01  # in pixels; and in luma, above a camera's noise
CONTOUR_GAIN, CONTOUR_LIMITS = 1.3, (-2.0, 0.5)  # in logits


class Keys(NamedTuple):
    """What the keyer found in the source. All are [N, C, H/4, W/4]."""

    logits: Tensor  # of its mean RGB
    skin: Tensor
    captions: Tensor
    figures: Tensor | None


def lightness_of(planes: Tensor) -> Tensor:
    """[N, 1, ...], from red, green and blue along the second dimension."""
    red, green, blue = planes.split(1, 1)
    return 0.3 * red + 0.6 * green + 0.1 * blue


def _chroma(logits: Tensor) -> Tensor:
    return logits - lightness_of(logits)


def grade_for(skin: tuple[int, int, int] | None) -> Tensor:
    """[2, 3], for a style whose faces take after this RGB colour, or keep the style's own hue."""
    tint = _chroma(logits_of(torch.tensor([skin or USUAL_SKIN]) / 255))
    return torch.cat([torch.full_like(tint, HELD_HUE if skin else 0), tint])


def grade_of(logits: Tensor, usual: Tensor) -> Tensor:
    """[N, 2, 3], for style images as logits, [N, 3, H, W]. A grey one leaves faces grey.

    `usual` is the grade for `USUAL_SKIN`, already on their device: a CUDA graph cannot upload it.
    """
    chroma = _chroma(logits.float()).flatten(2)
    colour = (chroma.square().mean((1, 2)).sqrt() - GREY_CHROMA) / (COLOURFUL_CHROMA - GREY_CHROMA)
    # Only its warmth tints skin, and nothing of the painter's hue is left: that may be pure green.
    red, _, blue = chroma.mean(2, keepdim=True).unbind(1)
    tint = usual[1] * (1 + PAINTING_TINT * (red - blue).clamp(-1, 1))
    return torch.stack([colour.clamp(0, 1)[:, None].expand_as(tint), tint], 1)


def _mean_within(matte: Tensor, values: Tensor, window: int) -> Tensor:
    """The local mean of what the matte covers, so that no correction leaks over an outline."""
    return local_mean(matte * values, window) / (local_mean(matte, window) + 0.02)


def _on_skin(ours: Tensor, keys: Keys, held: Tensor, tint: Tensor) -> Tensor:
    gap = _mean_within(keys.skin, lightness_of(keys.logits - ours), LIGHTNESS_WINDOW)
    wanted = tint + OWN_HUE * (_chroma(keys.logits) - tint)
    hue = _mean_within(keys.skin, wanted - _chroma(ours), HUE_WINDOW)
    return gap - gap.clamp(-FREE_LIGHTNESS, FREE_LIGHTNESS) + held * hue


class Grader(nn.Module):
    """Its keyer is trained beforehand, and stays as it is."""

    def __init__(self, outlined: bool) -> None:
        super().__init__()
        self.keyer, self._resample = Keyer(outlined), Resampler()

    @torch.no_grad()
    def key(self, rgb: Tensor) -> Keys:
        """Of [N, 3, H, W] in 0..1."""
        cells = local_mean(rgb, 1, MATTE_CELL)
        skin, captions = self.keyer.logits(rgb, cells).split(1, 1)
        # Steeper than the chances, so that a faint doubt changes nothing. A green cheek is worse
        # than a beige wall, and a patch of photograph is worse than a painted letter.
        skin, captions = (1.5 * skin + 0.7).sigmoid(), (2 * captions - 1).sigmoid()
        # What lies amid skin is skin too: the keyer can miss the shine on a large forehead.
        around = self._enlarged(local_mean(skin, HOLE_WINDOW // 2, 2), skin)
        skin = skin.maximum(((around - OPEN_SHARE) / (HOLE_SHARE - OPEN_SHARE)).clamp(0, 1))
        figures = (1.5 * finder(rgb, cells)).sigmoid() if (finder := self.keyer.figures) else None
        return Keys(logits_of(cells.float().clamp(0, 1)), skin, captions, figures)

    def _enlarged(self, cells: Tensor, like: Tensor) -> Tensor:
        if self.training:  # the resampler takes one picture, in one precision
            return F.interpolate(cells, like.shape[2:], mode="bilinear")
        return torch.cat([self._resample.like(one, like) for one in cells.split(1)])

    def _overexposure(self, ours: Tensor, theirs: Tensor) -> Tensor:
        """Both are lightnesses. What is light in the source, such as a lamp, is not dimmed."""
        # As levels, because a mean of logits would make too much of the darkest cells.
        means = (local_mean(x.sigmoid(), EXPOSURE_WINDOW // 2, 2) for x in (ours, theirs))
        our_mean, their_mean = map(logits_of, means)
        excess = (our_mean - their_mean.clamp(min=DARKEST) - HEADROOM).relu()
        return self._enlarged(excess, ours) * (1 - theirs.sigmoid()).square()

    def _contours(self, rgb: Tensor, figures: Tensor) -> Tensor:
        """[N, 1, H, W] in logits: dark lines along the figures' edges, however faint those are."""
        luma = lightness_of(rgb)
        ridges = local_mean(luma, 3) - local_mean(luma, CONTOUR_WINDOW)
        contrast = local_mean(ridges.abs(), 3, MATTE_CELL) + FAINTEST_CONTOUR
        # Spread, because the matte can miss a head or a leg, and open ground has no edges to draw.
        around = (FIGURE_SPREAD * local_mean(figures, FIGURE_WINDOW)).clamp(max=1)
        gain = self._enlarged(CONTOUR_GAIN * around / contrast, rgb)
        return (ridges * gain).clamp(*CONTOUR_LIMITS)

    def forward(self, logits: Tensor, rgb: Tensor, keys: Keys, grade: tuple[Tensor, ...]) -> Tensor:
        """From the painter's logits, [N, 3, H, W], to RGB. `grade` is two of [N, 3, 1, 1].

        It may also differ from place to place, at the size of the keys.
        """
        ours, (held, tint) = local_mean(logits, 1, MATTE_CELL), (x.detach() for x in grade)
        dimming = self._overexposure(lightness_of(ours), lightness_of(keys.logits))
        change = keys.skin * (_on_skin(ours, keys, held, tint) + dimming) - dimming
        if keys.figures is not None:
            gap = keys.logits - ours
            own = FIGURE_COLOUR * (1 - keys.skin) * (lightness_of(gap) + held * _chroma(gap))
            change = change + keys.figures * (FIGURE_CALM * ours + own)
            logits = logits * self._enlarged(1 - FIGURE_CALM * keys.figures, logits)
            logits = logits + self._contours(rgb, keys.figures)
        graded = (logits + self._enlarged(change, logits)).sigmoid()
        return graded + self._enlarged(keys.captions, logits) * (rgb - graded)
