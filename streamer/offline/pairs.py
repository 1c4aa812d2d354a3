"""Styles from photographs that an artist repainted: `train --pair`, and a video's keyframes."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import trange

from calibration.training.own_style import Pair, pair_materials
from calibration.training.trainer import Trainer
from engines.errors import UsageError
from engines.pictures.matching import UNRELATED, fitted
from engines.pictures.reading import read_opaque, read_picture
from engines.styles.file import Style
from streamer.failures import explained
from streamer.offline.training import (
    Made,
    read_content,
    run_training,
    style_destination,
    style_name,
)
from streamer.storage.inputs import Inputs

log = logging.getLogger(__name__)

ENOUGH_SIDE = 720  # a larger JPEG need not be decoded in full


def _read_pair(photo_path: Path, painted_path: Path) -> Pair:
    with explained(f"cannot read {photo_path}"):
        photo = np.array(read_opaque(photo_path, ENOUGH_SIDE))
    with explained(f"cannot read {painted_path}"):
        painted, match = fitted(read_picture(painted_path, ENOUGH_SIDE), photo)
    if match < UNRELATED:
        raise UsageError(f"{painted_path} is not painted over {photo_path}: their outlines differ")
    return photo, painted


def train_pairs(
    files: Sequence[tuple[Path, Path]], output: Path, settings: Mapping[str, Any], overwrite: bool
) -> Made:
    """Make a file of one style, from each photograph and its repainting."""
    destination = style_destination(output, Inputs(*sum(files, ())), overwrite)
    with destination.claimed():
        pairs = {f"pair {number}": _read_pair(*two) for number, two in enumerate(files)}
        materials = pair_materials(pairs, read_content(None), [style_name(output)], settings)
        return run_training(materials, destination, overwrite)


def learn_exemplars(pairs: Mapping[str, Pair], steps: int, brush: float) -> list[Style]:
    """A style for each pair, by its name. They share a network, so one can turn into the next."""
    trainer = Trainer(
        pair_materials(pairs, read_content(None), list(pairs), {"steps": steps}, brush)
    )
    for _ in trange(steps, desc="learning the keyframes", disable=None, leave=False):
        trainer.advance()
    return trainer.styles()
