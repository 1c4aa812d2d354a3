"""Gathering all that a recipe reads into one small folder, for a machine with no network."""

import shutil
from pathlib import Path

from PIL import Image
from safetensors.torch import save_file

from calibration.data.reading import read_collection, read_photos
from calibration.pretrained.dino import read_dino_weights
from calibration.pretrained.vgg import TRAINING_STAGES, read_vgg_weights
from calibration.recipe import Recipe


def _made_way_for(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def pack(
    recipe: Recipe, paintings: Path, photos: Path, vgg: Path | None, dino: Path | None, folder: Path
) -> None:
    """Several recipes can be packed into one folder."""
    for name, photo in read_photos(photos).items():
        copy = _made_way_for(folder / "photos" / name).with_suffix(".webp")
        Image.fromarray(photo).save(copy, quality=88)
    named = [style.painting for style in recipe.styles if style.painting]
    for name, painting in read_collection(paintings, recipe).items():
        # WebP, but under its old name, which the recipe's patterns match.
        if not (copy := _made_way_for(folder / "paintings" / name)).exists():
            Image.fromarray(painting).save(copy, "webp", quality=90)
    for name in named:
        shutil.copyfile(paintings / name, _made_way_for(folder / "paintings" / name))
    weights = {
        name: weight.half()
        for name, weight in read_vgg_weights(vgg, stages=TRAINING_STAGES).items()
    }
    save_file(weights, folder / "vgg16.safetensors")
    if recipe.weighs("subject"):
        weights = {name: weight.half() for name, weight in read_dino_weights(dino).items()}
        save_file(weights, folder / "dinov2.safetensors")
