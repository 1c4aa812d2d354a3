"""Measuring the range of each convolution's inputs, for INT8."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from calibration.crops import grain_crops, photo_crops
from engines.networks import load_network
from engines.style import Ranges, Style

SIDE = 384
# The layers that read the picture and the grain are cheap, and their errors are amplified most.
MIN_INT8_CHANNELS = 8
# Ranges hold the extremes of this share of pictures. Clipping a rare peak costs less than
# coarser steps everywhere.
COVERED = 0.9


def measure_ranges(style: Style, photos: Sequence[np.ndarray], count: int = 32) -> Ranges:
    network, random = load_network(style), np.random.default_rng(0)
    extremes: dict[str, list[Tensor]] = {}

    def record(name: str, _: nn.Module, inputs: tuple[Tensor]) -> None:
        pair = torch.stack([-inputs[0].amin((0, 2, 3)), inputs[0].amax((0, 2, 3))])
        extremes.setdefault(name, []).append(pair)

    for name, layer in network.named_modules():
        if isinstance(layer, nn.Conv2d) and layer.in_channels >= MIN_INT8_CHANNELS:
            layer.register_forward_pre_hook(partial(record, name))
    for _ in range(count):
        crop, grain = photo_crops(photos, 1, SIDE, random), grain_crops(1, SIDE, random)
        network(crop, grain, torch.tensor(style.vector)[None])
    ranges = {}
    for name, pairs in extremes.items():
        below, above = torch.stack(pairs).relu().quantile(COVERED, 0).double()
        ranges[name] = torch.stack([0 - below, above]).round(decimals=4).tolist()
    return ranges
