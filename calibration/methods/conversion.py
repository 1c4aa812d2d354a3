"""Giving a trained painter the settings that a recipe asks for, as a start for more training."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from calibration.data.scenes import Scenes
from calibration.ranges import KEYER
from engines.errors import UsageError
from engines.networks import load_network
from engines.networks.generator import Generator
from engines.networks.grading import GRADE_WIDTH, grade_for
from engines.networks.painter import Painter, is_grading
from engines.styles.file import Network, Style, read_styles

CROPS_PER_STYLE, CROP_SIDE = 8, 232
GRADING = "graded", "outlined"  # settings


def with_settings[G: Generator](network: G, settings: Mapping[str, Any]) -> G:
    """With all its weights, and new ones for what the `settings` add."""
    try:
        changed = type(network)(**{**network.settings, **settings})
    except TypeError as error:
        raise UsageError(f"the network's settings do not suit its start: {error}") from error
    changed.load_state_dict(network.state_dict(), strict=False)
    return changed


def lend_keyer(painter: Painter) -> None:
    """Give a graded painter the keyer that `recipes/keyer.toml` trains."""
    keyer, trained = painter.grader.keyer, load_network(read_styles(KEYER)[0]).state_dict()
    keyer.load_state_dict({name: trained[name] for name in keyer.state_dict()})


def with_grading(painter: Painter, vectors: Tensor) -> tuple[Painter, Tensor]:
    """`vectors` is [styles, 2, columns]. Each leaves the hue of skin as it was."""
    graded = with_settings(painter, {"graded": True})
    lend_keyer(graded)
    return graded, torch.cat([vectors, grade_for(None).expand(len(vectors), -1, -1)], 2)


def without_outlines(style: Style) -> Style:
    """A style as it was before it was outlined."""
    old, finder = style.network, "figures."
    settings = {name: value for name, value in old.settings.items() if name != "outlined"}
    weights = {name: w for name, w in old.weights.items() if finder not in name}
    ranges = {name: pair for name, pair in old.int8_ranges.items() if finder not in name}
    return replace(
        style, network=replace(old, settings=settings, weights=weights, int8_ranges=ranges)
    )


def without_grading(style: Style) -> Style:
    """A graded style as its painter alone would paint it."""
    old = style.network
    weights = {k: w for k, w in old.weights.items() if not is_grading(k)}
    settings = {name: value for name, value in old.settings.items() if name not in GRADING}
    network = Network(old.architecture, settings, weights)
    return replace(style, network=network, vector=style.vector[:, :-GRADE_WIDTH])


@torch.no_grad()
def with_fixed_statistics(
    painter: Painter, vectors: Tensor, scenes: Scenes
) -> tuple[Painter, Tensor]:
    """Replace each frame's own statistics by those of the training set.

    `vectors` is [styles, 2, columns]. What the styles share is folded into the convolutions, and
    the rest into their vectors, which are returned with the new network.
    """
    local = with_settings(painter, {"local": True}).to(scenes.device)
    vectors, batch = vectors.clone().to(scenes.device), scenes.draw(CROPS_PER_STYLE, CROP_SIDE)
    seen: list[Tensor] = []
    for layer, columns in local.normalised_layers():
        seen.clear()
        with layer.register_forward_hook(lambda _, __, features: seen.append(features)):
            for vector in vectors:
                local(batch.photos, batch.noise, vector.expand(CROPS_PER_STYLE, -1, -1))
        variances, means = torch.var_mean(torch.stack(seen), (1, 3, 4))
        deviations = (variances + painter.variance_floor).sqrt()
        mean, deviation = means.mean(0), deviations.mean(0)
        layer.get_parameter("weight").div_(deviation[:, None, None, None])
        layer.get_parameter("bias").sub_(mean).div_(deviation)
        gains, biases = vectors[:, :, columns].unbind(1)
        biases -= gains * (means - mean) / deviations
        gains *= deviation / deviations
    return local, vectors.cpu()


def converted(
    painter: Painter, vectors: Tensor, settings: Mapping[str, Any], scenes: Scenes
) -> tuple[Painter, Tensor]:
    """Local, graded and outlined, if `settings` say so and it is not yet."""
    if settings.get("local") and not painter.settings.get("local"):
        painter, vectors = with_fixed_statistics(painter, vectors, scenes)
    if settings.get("graded") and not painter.settings.get("graded"):
        painter, vectors = with_grading(painter, vectors)
    if settings.get("outlined") and not painter.settings.get("outlined"):
        painter = with_settings(painter, {"outlined": True})
        lend_keyer(painter)
    return painter, vectors
