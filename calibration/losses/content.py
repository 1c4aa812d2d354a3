"""Content losses: they hold a stylized picture to its source, so that the scene still reads."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from calibration.data.regions import mean_under, opponents
from calibration.hardware import constant
from calibration.pretrained.dino import PATCH, Dino

SUBJECT_SCALE = 0.8  # DINOv2 sees the crop at this share of its size
SUBJECT_TARGET = 0.65  # a cosine; asking for more gives a tinted photograph
FREE_LIGHTNESS = 0.03  # how far skin's luma, from 0 to 1, may move at no cost
OWN_HUE = 0.5  # the share of skin's chroma that is the sitter's; the rest is the style's
# The luma of a window of so many 8-pixel cells may be so many logits above the source's, or above
# the darkest.
EXPOSURE_CELLS, HEADROOM, DARKEST = 5, 1.15, 0.09
CHROMA_WEIGHT = 2.5  # against luma: a little green or grey is what the eye sees first


def subject_loss(painted: Tensor, source: Tensor, dino: Dino) -> Tensor:
    """How far DINOv2's features fall short of the source's, where it attends in the source.

    Both pictures are [N, 3, H, W] in 0..1.
    """
    size = [round(side * SUBJECT_SCALE / PATCH) * PATCH for side in source.shape[2:]]
    (ours, _), (theirs, attention) = (
        dino(F.interpolate(x, size, mode="bilinear", antialias=True)) for x in (painted, source)
    )
    shortfall = (SUBJECT_TARGET - F.cosine_similarity(ours, theirs, 2)).relu()
    return (attention * shortfall).sum(1).mean()


def complexion_loss(
    painted: Tensor, source: Tensor, skin: Tensor, colour: Sequence[int] | None
) -> Tensor:
    """Skin keeps its lightness and, if the style has a skin `colour`, a hue near its own.

    Pictures are [N, 3, H, W] in 0..1, and `skin` is [N, 1, H/2, W/2]. They are compared in cells
    of 8 pixels, so that strokes are free.
    """
    ours, theirs = (opponents(F.avg_pool2d(x, 8)) for x in (painted, source))
    error = ((ours - theirs)[:, :1].abs() - FREE_LIGHTNESS).relu()
    if colour:
        usual = opponents(constant(tuple(colour), skin.device).view(1, 3, 1, 1) / 255)
        # Darker skin has the same hue, with less chroma.
        shaded = usual[:, 1:] * (theirs[:, :1] / usual[:, :1]).clamp(0.4, 1)
        wanted = shaded.lerp(theirs[:, 1:], OWN_HUE)
        error = error + CHROMA_WEIGHT * (ours[:, 1:] - wanted).abs().sum(1, keepdim=True)
    return (F.avg_pool2d(skin, 4) * error).mean()


def blotch_loss(painted: Tensor, skin: Tensor, colour: Sequence[int] | None) -> Tensor:
    """Skin keeps to one hue: that of `colour`, or else any. Its lightness is left free."""
    chroma, skin = opponents(F.avg_pool2d(painted, 4))[:, 1:], F.avg_pool2d(skin, 2)
    if colour:
        wanted = opponents(constant(tuple(colour), skin.device).view(1, 3, 1, 1) / 255)[:, 1:]
    else:
        wanted = mean_under(skin, chroma)
    return (skin * (chroma - wanted).square()).mean() / 0.05


def structure_losses(painted: Tensor, source: Tensor, skin: Tensor) -> tuple[Tensor, ...]:
    """How far the shading is from the source's, at every scale: on its edges, and on its skin."""

    def local_mean(x: Tensor) -> Tensor:
        return F.avg_pool2d(x, 4, stride=2, padding=2, count_include_pad=False)

    ours, theirs = (opponents(F.avg_pool2d(x, 2))[:, :1] for x in (painted, source))
    theirs = theirs * 0.2 / (theirs.std((2, 3), keepdim=True) + 0.03)
    losses = []
    for _ in range(3):
        our_mean, their_mean = local_mean(ours), local_mean(theirs)
        our_variance = local_mean(ours * ours) - our_mean.square()
        their_variance = (local_mean(theirs * theirs) - their_mean.square()).relu()
        covariance = local_mean(ours * theirs) - our_mean * their_mean
        likeness = (2 * covariance + 1e-3) / (our_variance + their_variance + 1e-3)
        edge = their_variance / (their_variance + 3e-3)
        # Squared and unbounded, so that gentle strokes on skin are cheap and a scar is dear.
        marks = (our_variance + their_variance - 2 * covariance) / 0.01
        pair = torch.cat([edge * (1 - likeness), local_mean(skin) * marks], 1)
        losses.append(pair.mean((0, 2, 3)))
        ours, theirs, skin = (F.avg_pool2d(x, 2) for x in (ours, theirs, skin))
    return torch.stack(losses).mean(0).unbind()


def content_loss(painted: Tensor, source: Tensor) -> Tensor:
    """Cosine distance between features, counted where the source has most to show."""
    ours, theirs = (x.float() - x.float().mean((2, 3), keepdim=True) for x in (painted, source))
    interest = theirs.square().sum(1)
    distance = 1 - F.cosine_similarity(ours, theirs)
    return ((interest * distance).sum((1, 2)) / (interest.sum((1, 2)) + 1e-6)).mean()


def tone_correlation(painted: Tensor, source: Tensor) -> Tensor:
    """How well luma and the two chroma channels follow the source's, seen from afar."""
    ours, theirs = (
        opponents(F.avg_pool2d(x, 6, ceil_mode=True)).flatten(2) for x in (painted, source)
    )
    ours, theirs = (x - x.mean(2, keepdim=True) for x in (ours, theirs))
    spreads = (ours.square().mean(2) + 1e-4) * (theirs.square().mean(2) + 1e-4)
    return (ours * theirs).mean(2) * spreads.rsqrt()


def tone_shortfall(painted: Tensor, source: Tensor, least: float) -> Tensor:
    """How far the correlation of luma with the source's falls below `least`."""
    return (least - tone_correlation(painted, source)[:, 0]).relu().mean()


def exposure_loss(painted: Tensor, source: Tensor) -> Tensor:
    """How far places are lighter than a dark source allows, so that a night stays one."""
    ours, theirs = (
        opponents(F.avg_pool2d(F.avg_pool2d(x, 8), EXPOSURE_CELLS, 2))[:, :1]
        for x in (painted, source)
    )
    return (ours - (theirs.clamp(min=DARKEST).logit(1e-3) + HEADROOM).sigmoid()).relu().mean()


def caption_loss(painted: Tensor, source: Tensor, matte: Tensor) -> Tensor:
    """Burnt-in captions keep their own light and shade. The `matte` is [N, 1, H, W]."""
    luma, *chroma = opponents(painted - source).abs().split(1, 1)
    return (matte * (luma + sum(chroma) / 2)).mean()
