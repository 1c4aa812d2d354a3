"""`streamer learn`: training the networks for clothes and doodles from a user's labelled folder."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from calibration.data import reading
from calibration.data.labelled import read_labelled
from calibration.hardware import training_device
from calibration.methods.clothes import CLOTHES as CLOTHES_CLASS
from calibration.methods.clothes import class_of
from calibration.recipe import merged
from calibration.training.own_style import own_materials
from engines.colour import YuvCoding
from engines.errors import UsageError
from engines.labels import label_colours
from engines.layout import Layout
from engines.masks.clothes import ClothesFinder
from engines.masks.region import MaskRefiner
from engines.resample import Resampler
from engines.styles.learned import (
    CLOTHES,
    GARMENT_VAE,
    SPADE,
    UNDERPAINTED,
    learned_path,
    learned_style,
)
from engines.tensors import to_batch
from streamer.failures import explained
from streamer.offline.training import read_paintings, run_training, style_destination
from streamer.storage.inputs import Inputs

HELD_OUT_EVERY = 8
VAE_SHARE = 0.3  # of the time
MOST_BRUSHES = 32


def _train(
    name: str,
    paintings: reading.Pictures,
    photos: reading.Pictures,
    maps: reading.Pictures,
    settings: Mapping[str, Any],
    overwrite: bool,
    small: bool = False,
    method: str = "",
) -> dict[str, Any]:
    path = learned_path(name)
    print(f"Training the {name} network", file=sys.stderr)
    with explained(f"cannot write {path}"):
        path.parent.mkdir(parents=True, exist_ok=True)
    destination = style_destination(path, Inputs(), overwrite)
    with destination.claimed():
        some = paintings or {name: next(iter(photos.values()))}  # a recipe has at least one style
        materials = own_materials(
            name, some, photos, {**settings, "method": method or name}, small=small
        )
        made = run_training(replace(materials, labels=maps), destination, overwrite)
    return {name: str(path), f"{name}_steps": made.steps}


def clothes_iou(photos: reading.Pictures, maps: reading.Pictures) -> float:
    """The mean over the photographs, of the mask that `--only clothes` uses."""
    overlaps, refiner = [], MaskRefiner(resample := Resampler(), resample)
    for name, photo in photos.items():
        layout = Layout(photo.shape[1], photo.shape[0], "rgb")
        find = ClothesFinder(learned_style(CLOTHES), layout, YuvCoding())
        probability, luma = torch.tensor(find([photo])), to_batch([photo]).float().mean(1, True)
        small = resample(luma, layout.stylized_size)
        [mask] = refiner.of_probability(probability[None, None], small, [luma])
        found, wanted = mask[0, 0].numpy() > 0.5, maps[name] == CLOTHES_CLASS
        overlaps.append(((found & wanted).sum() + 1) / ((found | wanted).sum() + 1))
    return float(np.mean(overlaps))


def learn_garments(
    folder: Path, paintings: Path | None, settings: Mapping[str, Any], overwrite: bool
) -> dict[str, Any]:
    """Train the clothes segmenter, and with `paintings` the garment VAE. Returns figures."""
    for name in (CLOTHES, GARMENT_VAE) if paintings else (CLOTHES,):
        Inputs().check_output(learned_path(name), overwrite)
    with explained("cannot read", names_file=True):
        examples = read_labelled(folder)
    references = read_paintings([paintings]) if paintings else {}
    classes = np.array([class_of(name) for name in examples.names], np.uint8)
    if len(set(classes)) < 3:
        raise UsageError(f"{folder / 'labels.txt'} must name 'background', 'skin' and some garment")
    photos, maps = (
        examples.photos,
        {name: classes[labels] for name, labels in examples.maps.items()},
    )
    held = {name: photos.pop(name) for name in list(photos)[HELD_OUT_EVERY - 1 :: HELD_OUT_EVERY]}
    vae_minutes = {"minutes": settings["minutes"] * VAE_SHARE}
    own_minutes = {"minutes": settings["minutes"] * (1 - VAE_SHARE)} if references else {}
    made = _train(CLOTHES, {}, photos, maps, {**settings, **own_minutes}, overwrite)
    if held:
        made |= {"held_out": len(held), "iou": clothes_iou(held, maps)}
    if references:
        made |= _train(GARMENT_VAE, references, photos, {}, {**settings, **vae_minutes}, overwrite)
    return made


def learn_doodles(
    folder: Path,
    settings: Mapping[str, Any],
    small: bool | None,
    underpainted: bool,
    overwrite: bool,
) -> dict[str, Any]:
    """Train SPADE. Returns the figures to show."""
    Inputs().check_output(learned_path(SPADE), overwrite)
    with explained("cannot read", names_file=True):
        examples = read_labelled(folder)
    if len(set(examples.names)) < len(examples.names) or len(examples.names) > MOST_BRUSHES:
        raise UsageError(
            f"{folder / 'labels.txt'} may have at most {MOST_BRUSHES} names, all different"
        )
    settings = merged({"network": {"labels": label_colours(examples.names)}}, settings)
    small = training_device().type == "cpu" if small is None else small
    return _train(
        SPADE,
        {},
        examples.photos,
        examples.maps,
        settings,
        overwrite,
        small,
        UNDERPAINTED if underpainted else SPADE,
    )
