"""Temporal losses: strokes must follow the picture, and not the generator's lattice."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from calibration.data.crops import noise_for, sometimes, uniform, window
from calibration.data.regions import opponents
from calibration.data.scenes import backdrops, ellipse_distance
from engines.layout import MARGIN
from engines.temporal.noise import NOISE_CELL

Paint = Callable[[Tensor, Tensor], Tensor]  # of photographs and noise

LATTICE, LATTICE_TILE = 8, 64  # in pixels
SHIFTS = 16  # the coarsest stride of a generator
STEADINESS_CHANCE, GROUND_CHANCE = 0.5, 0.25  # of a repainting; the rest are for the anchor loss


def lattice_loss(painted: Tensor) -> Tensor:
    """How far the frequencies of the generator's strides stand out from those beside them."""
    side = min(LATTICE_TILE, painted.shape[2] // LATTICE * LATTICE)
    tiles = opponents(painted)[:, 0].unfold(1, side, side).unfold(2, side, side).flatten(0, 2)
    taper = torch.hann_window(side, device=painted.device)
    spectra = torch.fft.fft2((tiles - tiles.mean((1, 2), keepdim=True)) * taper * taper[:, None])
    power = torch.view_as_real(spectra).square().sum(3).mean(0) + 1e-3
    # The larger of two directions, or level strokes would count as a lattice.
    beside = torch.maximum(*(power.roll(2, axis) + power.roll(-2, axis) for axis in (0, 1))) / 2
    step = side // LATTICE
    return (power / beside)[::step, ::step].flatten()[1:].log().relu().mean()


def aliasing_loss(painted: Tensor) -> Tensor:
    """Marks as fine as the pixels. VGG likes them, but enlarged they are mesh and jaggies."""
    planes = opponents(painted)
    # High differences are high-pass filters. Chroma is held to a lower pitch.
    parts = (planes[:, :1], 8), (planes[:, 1:], 4)
    marks = (x.diff(order, axis).abs().mean() / 2**order for x, order in parts for axis in (2, 3))
    return torch.stack(list(marks)).sum()


def _moved_noise(noise: Tensor, down: Tensor, right: Tensor) -> Tensor:
    shift = torch.stack([right, down])[:, None] / (noise.shape[2] * NOISE_CELL / 2)
    affine = torch.cat([torch.eye(2, device=noise.device), shift], 1).expand(len(noise), 2, 3)
    grid = F.affine_grid(affine, list(noise.shape), align_corners=False)
    return F.grid_sample(noise, grid, "bicubic", "border", align_corners=False)


def repainting_losses(
    paint: Paint,
    photos: Tensor,
    noise: Tensor,
    painted: Tensor,
    anchored: Tensor,
    *,
    new_grounds: bool,
) -> dict[str, Tensor]:
    """Paint each crop again as the next frame might show it: moved, with other exposure and noise.

    Each serves one of three losses, by chance:
    - `steadiness`: when the noise moves with the picture, so must all the paint.
    - `anchor`: where the half-size mask `anchored` says so, strokes must come from the picture and
      not the noise. Flow is least reliable at a moving edge, and noise dragged there would show.
    - `ground`: a thing keeps its colours when all round it becomes a plain backdrop.
    """
    whole, device = photos.shape[2], photos.device
    down, right = torch.randint(SHIFTS, [2], device=device)
    draw, ground_chance = uniform(0, 1, photos), GROUND_CHANCE * new_grounds
    steady, grounded = draw < STEADINESS_CHANCE, draw > 1 - ground_chance
    anchoring = ~(steady | grounded)

    moved = window(photos.repeat(1, 1, 2, 2), down, right, whole) * uniform(0.96, 1.04, photos)
    distance = ellipse_distance(photos)
    grounds = sometimes(0.6, backdrops(photos[:, :1])[:, :1].round(), backdrops(photos))
    moved = moved.lerp(grounds, grounded * ((distance - 1) * 30).clamp(0, 1))
    moved = moved + torch.randn_like(photos) * uniform(0, 0.015, photos)
    noise = torch.where(anchoring, noise_for(photos), _moved_noise(noise, down, right))

    side, top, left = whole - 2 * MARGIN - SHIFTS, MARGIN + down, MARGIN + right
    change = window(paint(moved, noise), MARGIN, MARGIN, side) - window(painted, top, left, side)
    anchored = anchoring * window(anchored, top // 2, left // 2, side // 2)
    kept = F.avg_pool2d(grounded * (window(distance, MARGIN, MARGIN, side) < 0.9).float(), 8)
    anchor_chance = 1 - STEADINESS_CHANCE - ground_chance
    return {
        "steadiness": (steady * change.abs()).mean() / STEADINESS_CHANCE,
        "anchor": (anchored * F.avg_pool2d(change, 2).abs()).mean() / anchor_chance,
        "ground": (kept * F.avg_pool2d(change, 8).abs()).mean() / GROUND_CHANCE,
    }
