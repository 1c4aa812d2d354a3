"""Screens: regular stripes that travel with the picture, for hatching, halftone and paper.

A screen is a fixed carrier wave times a coarse field of phasors, which is all that is advected.
So resampling never blurs the stripes. Where two motions meet, stripes fork and then heal.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from engines.layout import Size
from engines.resample import Resampler, local_mean
from engines.temporal.flow import in_pixels
from engines.temporal.noise import NOISE_CELL
from engines.temporal.warp import warp

HEALING = 0.25  # the share of the way that each phasor goes to its neighbours' mean, in a frame


class Screen(NamedTuple):
    """Stripes so many working pixels apart, turned anticlockwise from level."""

    period: float
    degrees: float

    def phase(self, x: Tensor, y: Tensor) -> Tensor:
        """In radians, at these working pixels."""
        turn = math.radians(self.degrees)
        return (x * math.sin(turn) + y * math.cos(turn)) * (2 * math.pi / self.period)

    def wave(self, phasors: Tensor, size: Size, resample: Resampler) -> Tensor:
        """[1, 1, H, W] from -1 to 1, for phasors of [1, 2, H/4, W/4]."""
        y, x = (torch.arange(side, device=phasors.device).float() for side in size)
        carrier, (real, imaginary) = self.phase(x, y[:, None]), resample(phasors, size).split(1, 1)
        return real * carrier.cos() - imaginary * carrier.sin()


def product(first: Tensor, second: Tensor) -> Tensor:
    """Of complex numbers, each [1, 2, H, W]."""
    (a, b), (c, d) = first.split(1, 1), second.split(1, 1)
    return torch.cat([a * c - b * d, a * d + b * c], 1)


def turned(phasors: Tensor, radians: Tensor) -> Tensor:
    """[1, 2, H, W], by angles of [1, 1, H, W]. That shifts the stripes sideways."""
    return product(phasors, torch.cat([radians.cos(), radians.sin()], 1))


def at_rest(like: Tensor) -> Tensor:
    """The phasors with which every shot starts, at the size of a picture."""
    ones = torch.ones_like(like[:, :1])
    return torch.cat([ones, 0 * ones], 1)


def advected(phasors: Tensor, screen: Screen, flow: Tensor, reset: Tensor) -> Tensor:
    """The next frame's. `flow` is [1, 2, H/2, W/2], and `reset`, [1], is 1 at a cut."""
    flow = local_mean(flow, 1, cell=2)
    moved = turned(warp(phasors, flow), NOISE_CELL * screen.phase(*in_pixels(flow)))
    moved = moved + HEALING * (local_mean(moved, 3) - moved)
    moved = moved + reset * (at_rest(moved) - moved)
    return moved * (moved.square().sum(1, keepdim=True) + 1e-3).rsqrt()
