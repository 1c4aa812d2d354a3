"""Measuring the range of each convolution's inputs, for INT8."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn

from calibration.data.scenes import Scenes
from engines.networks import load_network
from engines.networks.painter import is_grading
from engines.styles.file import MIN_LOWERED_CHANNELS, Ranges, Style, read_styles

KEYER = Path(__file__).with_name("data") / "keyer.safetensors"
# They are cheap, and a matte magnifies their errors.
EXACT_KEYER_LAYERS = "near", "up", "head", "figures.down", "figures.head"
SIDE = 384
CROPS, MIN_CROPS_PER_STYLE = 32, 4
# Ranges hold the extremes of this share of pictures. Clipping a rare peak costs less than
# coarser steps everywhere.
COVERED = 0.9


def _measure(style: Style, vectors: Sequence[Tensor], scenes: Scenes) -> list[Ranges]:
    network = load_network(style).to(scenes.device)
    extremes: dict[str, list[Tensor]] = {}

    def record(name: str, _: nn.Module, inputs: tuple[Tensor]) -> None:
        pair = torch.stack([-inputs[0].amin((2, 3)), inputs[0].amax((2, 3))], 1)
        extremes.setdefault(name, []).append(pair)

    for name, layer in network.named_modules():
        if type(layer) is nn.Conv2d and layer.weight.shape[1] >= MIN_LOWERED_CHANNELS:
            layer.register_forward_pre_hook(partial(record, name))
    measured = []
    for vector in vectors:
        for _ in range(max(CROPS // len(vectors), MIN_CROPS_PER_STYLE) // 2):
            batch = scenes.draw(2, SIDE)
            network(batch.photos, batch.noise, vector.to(scenes.device).expand(2, *vector.shape))
        ranges = {}
        for name, pairs in extremes.items():
            below, above = torch.cat(pairs).relu().quantile(COVERED, 0).double()
            ranges[name] = torch.stack([0 - below, above]).round(decimals=4).tolist()
        measured.append(ranges)
        extremes.clear()
    return measured


def calibrated(
    styles: Sequence[Style], scenes: Scenes, others: Sequence[Tensor] = ()
) -> list[Style]:
    """With one set of ranges, so that one engine paints any of them, or the `others` vectors."""
    vectors = [*(torch.tensor(style.vector) for style in styles), *others]
    network = styles[0].network.covering(_measure(styles[0], vectors, scenes))
    if network.settings.get("graded"):
        # The keyer's own, since a user's few photographs may hold no face to measure it on.
        own = read_styles(KEYER)[0].network.int8_ranges
        own = {k: v for k, v in own.items() if f"grader.keyer.{k}" in network.int8_ranges}
        ranges = {k: v for k, v in network.int8_ranges.items() if not is_grading(k)}
        ranges |= {f"grader.keyer.{k}": v for k, v in own.items() if k not in EXACT_KEYER_LAYERS}
        network = replace(network, int8_ranges=ranges)
    return [replace(style, network=network) for style in styles]
