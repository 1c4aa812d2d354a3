"""Losses that hold a painted picture to its source, so that the scene can still be read."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from calibration.hardware import constant
from calibration.regions import opponents


def blotch_loss(painted: Tensor, skin: Tensor, colour: Sequence[int] | None) -> Tensor:
    """Skin keeps to one hue: that of `colour`, or else any. Its lightness is left free."""
    chroma, skin = opponents(F.avg_pool2d(painted, 4))[:, 1:], F.avg_pool2d(skin, 2)
    if colour:
        wanted = opponents(constant(tuple(colour), skin.device).view(1, 3, 1, 1) / 255)[:, 1:]
    else:
        area = skin.sum((2, 3), keepdim=True) + 1e-3
        wanted = (skin * chroma).sum((2, 3), keepdim=True) / area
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
    return (least - tone_correlation(painted, source)[:, 0]).relu().mean()
