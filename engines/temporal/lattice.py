"""Moving the generator's lattice with the camera.

A generator with strides paints a thing alike only at the same place on its 8-pixel lattice. In a
pan its finest strokes would differ in every frame, and the blend would average them away.
"""

import torch
from torch import Tensor

from engines.layout import MARGIN
from engines.resample import size_of

LATTICE = 8  # working pixels
PROBES = 8  # to a side, where the flow is read


def dominant_motion(flow: Tensor) -> Tensor:
    """[2]: the medoid of a flow, which a small mover cannot pull as it would a mean."""
    down, across = (max(side // PROBES, 1) for side in size_of(flow))
    probes = flow[0, :, down // 2 :: down, across // 2 :: across].flatten(1)
    distances = (probes[:, :, None] - probes[:, None]).abs().sum(0).sum(0, keepdim=True)
    return probes.index_select(1, distances.argmin(1))[:, 0]  # TensorRT has no argmin of a vector


def followed(phase: Tensor, motion: Tensor, reset: Tensor) -> Tensor:
    """The lattice's next x and y, from -4 to 4. `motion` is in pixels, and leads back in time."""
    phase = phase - motion
    return (phase - (phase / LATTICE).round() * LATTICE) * (1 - reset)


def _taken(picture: Tensor, starts: Tensor, extra: int) -> Tensor:
    """A window that is `extra` pixels larger, from this x and y. Beyond an edge is a reflection."""
    for axis, start, side in zip(
        (3, 2), starts.long().split(1), size_of(picture)[::-1], strict=True
    ):
        places = (torch.arange(side + extra, device=picture.device) + start).abs()
        picture = picture.index_select(axis, side - 1 - (side - 1 - places).abs())
    return picture


def onto_lattice(picture: Tensor, offset: Tensor) -> Tensor:
    """[1, C, H, W] with a margin of its reflection, moved by a whole x and y of at most MARGIN."""
    return _taken(picture, offset - MARGIN, 2 * MARGIN)


def off_lattice(picture: Tensor, offset: Tensor) -> Tensor:
    """Undoes `onto_lattice`."""
    return _taken(picture, MARGIN - offset, -2 * MARGIN)
