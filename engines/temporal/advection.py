"""Advected noise: it travels with the picture, so that strokes stick to what they depict."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from engines.layout import MARGIN, Size
from engines.resample import local_mean, size_of
from engines.temporal.flow import gradients, in_pixels
from engines.temporal.lattice import dominant_motion, followed
from engines.temporal.noise import BILLOW_CHANNEL, NOISE_CELL, NOISE_CHANNELS, make_noise
from engines.temporal.warp import sample
from engines.tensors import to_batch

# The share of variance renewed in a frame, per unit of strain and per cell between samples.
STRAIN_WEAR, TRAVEL_WEAR = 0.25, 0.04
BILLOW_WEAR = 0.15  # against the other channels: so smooth a noise survives resampling
DRAWS = 1021  # after so many frames, fresh noise comes from the same places again
WRAPPED = 2  # cells repeated beyond each edge, which a cubic kernel reads


def _wrapped(noise: Tensor) -> Tensor:
    noise = torch.cat([noise[:, :, -WRAPPED:], noise, noise[:, :, :WRAPPED]], 2)
    return torch.cat([noise[..., -WRAPPED:], noise, noise[..., :WRAPPED]], 3)


def _shifted(noise: Tensor, across: Tensor, down: Tensor) -> Tensor:
    """Sample the noise, which tiles, so many cells away. Both shifts are [1, 1, H, W].

    The kernel is nearly Catmull-Rom, which can be applied for ever without blurring or amplifying.
    The libraries' cubic sharpens, and makes the noise explode during a long pan. Mixing it with a
    smoothstep takes its parameter from -0.75 to -0.5.
    """
    rows, columns = size_of(noise)
    x, y = (torch.arange(side, device=noise.device).float() for side in (columns, rows))
    exact, eased = [], []
    for place, side in (x + across[:, 0], columns), (y[:, None] + down[:, 0], rows):
        place = place - ((place + 0.5) / side).floor() * side + WRAPPED
        whole, scale = place.floor(), 2 / (side + 2 * WRAPPED)
        part = place - whole
        exact.append((place + 0.5) * scale - 1)
        eased.append((whole + part * part * (3 - 2 * part) + 0.5) * scale - 1)
    noise = _wrapped(noise)
    return (
        2 * sample(noise, exact[0], exact[1], "bicubic") + sample(noise, eased[0], eased[1])
    ) / 3


def _rms(noise: Tensor) -> Tensor:
    return ((noise * noise).mean((2, 3), keepdim=True) + 1e-12).sqrt()


class NoiseAdvection(nn.Module):
    """Moves [1, 4, H/4, W/4] noise of unit variance, for a working size of H×W and its margin."""

    def __init__(self, working_size: Size, *, moving_lattice: bool = True) -> None:
        super().__init__()
        self._lattice_pace = NOISE_CELL if moving_lattice else 0
        size = [(side + 2 * MARGIN) // NOISE_CELL for side in working_size]
        random = np.random.default_rng(0)
        self.first = nn.Buffer(to_batch([make_noise(size[0], size[1], random)]).contiguous())
        self.frailty = nn.Buffer(torch.ones(1, NOISE_CHANNELS, 1, 1))
        self.frailty[:, BILLOW_CHANNEL] = BILLOW_WEAR
        # Drawn by a count of frames. A seed made of pixels would turn rounding into other noise.
        self.offsets = nn.Buffer(torch.tensor(random.integers(size, size=(DRAWS, 2))))
        self.signs = nn.Buffer(torch.tensor(random.choice([-1, 1], DRAWS)).float())

    def _fresh(self, age: Tensor) -> Tensor:
        """The first noise, rolled. The sign changes too, or its mean would pile up."""
        draw, fresh = age.long() - 1, self.first.detach()
        offsets = self.offsets.index_select(0, draw)
        for axis, side in enumerate(size_of(fresh)):
            places = torch.arange(side, device=age.device) + offsets[:, axis]
            fresh = fresh.index_select(2 + axis, places - side * (places >= side).long())
        return fresh * self.signs.index_select(0, draw)

    def forward(
        self, noise: Tensor, age: Tensor, phase: Tensor, flow: Tensor, cut: Tensor, settle: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the next frame's noise, its age, and the phase of the lattice on which it lies.

        `flow` is [1, 2, H/2, W/2], `phase` [2], and the others [1]. `age` counts frames since the
        last cut, from 1 to DRAWS and round again. `settle` is the share of the way that the noise
        goes back to how every shot starts, which lets two parts of a job meet.
        """
        shifts = in_pixels(local_mean(flow, 1, cell=2))  # a pixel of this size is a cell
        share = settle.maximum(cut)
        # The lattice rests all the while, or two parts would have other strokes until they met.
        motion = self._lattice_pace * dominant_motion(torch.cat(shifts, 1))
        before, phase = phase, followed(phase, motion, (share > 0).float())
        carried = ((phase.round() - before.round()) / NOISE_CELL).split(1)
        across, down = (
            F.pad(x + by, [MARGIN // NOISE_CELL] * 4, "replicate")
            for x, by in zip(shifts, carried, strict=True)
        )
        # Stretching and resampling wear the noise out, so fresh noise is mixed in as they do.
        strain = sum(slope.abs() for part in (across, down) for slope in gradients(part))
        # Whole cells cost nothing.
        travel = ((across - across.round()).square() + (down - down.round()).square()).sqrt()
        wear = local_mean(STRAIN_WEAR * strain + TRAVEL_WEAR * travel, 3).clamp(0, 1) * self.frailty
        age = age * (1 - cut) * (age < DRAWS).float() + 1
        noise = (1 - wear).sqrt() * _shifted(noise, across, down) + wear.sqrt() * self._fresh(age)

        noise = (1 - share) * noise + share * self.first
        # A mix of two noises is weaker than either.
        mixing = (share * (1 - share) > 0).float()
        return noise * (1 + mixing * (_rms(self.first) / _rms(noise) - 1)), age, phase
