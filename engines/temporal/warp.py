"""Warping by a backward flow, and the occlusion mask that says where the result is valid."""

import torch
import torch.nn.functional as F
from torch import Tensor

from engines.resample import local_mean, size_of

# The history is valid where the source under it has changed by less than the first of these, and
# occluded beyond the second. In 8-bit levels.
VALID_CHANGE, OCCLUDED_CHANGE = 2.0, 8.0


def centres(picture: Tensor) -> tuple[Tensor, Tensor]:
    """The x [W] and y [H, 1] of the pixels' centres, where the picture spans -1 to 1."""
    down, across = (
        torch.linspace(1 / side - 1, 1 - 1 / side, side, device=picture.device)
        for side in size_of(picture)
    )
    return across, down[:, None]


def sample(picture: Tensor, x: Tensor, y: Tensor, mode: str = "bilinear") -> Tensor:
    """[N, C, H, W] at the places `x` and `y`, each [N, H', W']. Its border repeats outwards."""
    grid = torch.stack([x, y], 1).permute(0, 2, 3, 1)  # OpenVINO is slow to join a last axis
    return F.grid_sample(picture, grid, mode, "border", align_corners=False)


def warp(picture: Tensor, flow: Tensor, mode: str = "bilinear") -> Tensor:
    """The previous frame's [N, C, H, W], moved to this frame by a flow of [N, 2, H, W]."""
    x, y = centres(flow)
    return sample(picture, x + flow[:, 0], y + flow[:, 1], mode)


def occlusion_mask(luma: Tensor, warped_luma: Tensor) -> Tensor:
    """Where the warped previous frame still shows the same thing as this one.

    Both inputs are [N, 1, H, W] in 8-bit levels. Returns [N, 1, H/2, W/2]: 1 where the history is
    valid, and 0 where it is not.
    """
    now, before = (local_mean(x, 1, cell=2) for x in (luma, warped_luma))
    # Warping softens an edge that both pictures have, so a change of that size is forgiven.
    edge = torch.minimum(*((x - local_mean(x, 3)).abs() for x in (now, before)))
    change = local_mean((now - before).abs() - edge, 3)
    return ((OCCLUDED_CHANGE - change) / (OCCLUDED_CHANGE - VALID_CHANGE)).clamp(0, 1)


def in_view(flow: Tensor) -> Tensor:
    """[N, 1, H, W]: 1 where the flow leads into the previous frame, and 0 a pixel beyond it."""
    (x, y), (rows, columns) = centres(flow), size_of(flow)
    across = (1 - (x + flow[:, :1]).abs()) * columns
    down = (1 - (y + flow[:, 1:]).abs()) * rows
    return across.minimum(down).clamp(0, 1)
