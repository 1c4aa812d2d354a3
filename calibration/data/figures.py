"""Made-up figures, for the keyer to find: small things that differ a little from their ground."""

import torch
import torch.nn.functional as F
from torch import Tensor

from calibration.data.crops import sometimes, uniform
from calibration.data.regions import find_detail, mean_under

PARTS = 7  # ellipses in a figure: a body, and what sticks out of it
RADII = 12, 44  # of the body, in pixels
FIGURES, FIGURE_CHANCE = 2, 0.75  # tries in each crop, and the chance of each
GROUNDS, GROUND_CHANCE = 2, 0.4  # likewise
MOST_CAMOUFLAGE = 0.55  # the share of the ground's colour in a figure
BUSIEST_GROUND = 0.35  # on more detail, a figure cannot be told from the rest, and is left out
MARGIN = 4  # pixels round a figure that count as part of it, so that its outline does


def _places(photos: Tensor) -> tuple[Tensor, Tensor]:
    """Each pixel's distance right of, and below, a random point in its crop."""
    side = photos.shape[2]
    steps = torch.arange(side, device=photos.device)
    x, y = (uniform(0.1, 0.9, photos, 2) * side).split(1, 1)
    return steps - x, steps[:, None] - y


def _silhouettes(photos: Tensor) -> Tensor:
    """[N, 1, S, S]: mattes of overlapping ellipses."""
    x, y = _places(photos)
    radius, angle = uniform(*RADII, x), uniform(0, 2 * torch.pi, x, PARTS)
    limb = (torch.arange(PARTS, device=x.device) > 0).view(1, -1, 1, 1)
    length = radius * torch.where(limb, uniform(0.3, 0.9, x, PARTS), 1)
    width = radius * torch.where(limb, uniform(0.12, 0.4, x, PARTS), uniform(0.4, 0.8, x))
    start = limb * (0.45 * radius + length / 2)
    aside = limb * radius * uniform(-0.3, 0.3, x, PARTS)
    along = (x * angle.cos() - start) / length + y * (angle.sin() / length)
    across = (y * angle.cos() - aside) / width - x * (angle.sin() / width)
    depth = (1 - torch.hypot(along, across)) * width
    return (depth.amax(1, keepdim=True) / uniform(1, 2.5, x) + 0.5).clamp(0, 1)


def _with_ground(photos: Tensor) -> Tensor:
    """By chance, a road or a wall covers all beyond a line."""
    (x, y), angle = _places(photos), uniform(0, 2 * torch.pi, photos)
    matte = ((x * angle.cos() + y * angle.sin()) / 2).clamp(0, 1) * (
        uniform(0, 1, x) < GROUND_CHANCE
    )
    colour = uniform(0, 0.9, photos).sqrt() * uniform(0.95, 1.05, photos, 3)
    stains = photos.mT - F.interpolate(F.avg_pool2d(photos.mT, 8), x.shape[3], mode="bilinear")
    grit = torch.randn_like(matte) * uniform(0, 0.2, x).square()
    return photos.lerp(colour + stains * uniform(0, 0.7, x).square() + grit, matte)


def _camouflaged(coats: Tensor, photos: Tensor, matte: Tensor) -> Tensor:
    """Nearer to the colour of what they cover, and lit from above."""
    ground, own = mean_under(matte, photos), mean_under(matte, coats)
    coats = coats + (ground - own) * uniform(0, 1, coats)
    coats = sometimes(0.4, coats.lerp(ground, uniform(0, MOST_CAMOUFLAGE, coats)), coats)
    soft = F.avg_pool2d(F.avg_pool2d(matte, 4), 3, 1, 1).roll(-1, 2)
    shade = (1 - F.interpolate(soft, matte.shape[2:], mode="bilinear")) * uniform(0, 0.4, coats)
    return coats * (uniform(0.8, 1.1, coats) * uniform(0.94, 1.06, coats, 3)) * (1 - shade)


def with_figures(photos: Tensor, coats: Tensor) -> tuple[Tensor, Tensor]:
    """Lay open ground over some crops, and then figures that are cut from the `coats`.

    Both are [N, 3, S, S] in 0..1. Returns the crops, and the figures' matte [N, 1, S, S].
    """
    for _ in range(GROUNDS):
        photos = _with_ground(photos)
    figures, detail = torch.zeros_like(photos[:, :1]), find_detail(photos)
    coats = sometimes(0.7, F.avg_pool2d(coats, 2).repeat(1, 1, 2, 2), coats)  # as from afar
    for turn in range(FIGURES):
        matte = _silhouettes(photos) * (uniform(0, 1, photos) < FIGURE_CHANCE)
        matte = matte * (mean_under(F.avg_pool2d(matte, 2), detail) < BUSIEST_GROUND)
        photos = photos.lerp(_camouflaged(coats.roll(turn, 0), photos, matte), matte)
        figures = figures.maximum(matte)
    return photos.clamp(0, 1), F.max_pool2d(figures, 2 * MARGIN + 1, 1, MARGIN)
