"""Gathering all that a recipe reads into one small folder, for a machine with no network."""

import shutil
from pathlib import Path

from PIL import Image
from safetensors.torch import save_file

from calibration.data import read_photos
from calibration.recipe import Recipe
from calibration.vgg import read_vgg_weights


def pack(recipe: Recipe, paintings: Path, photos: Path, vgg: Path | None, folder: Path) -> None:
    (folder / "photos").mkdir(parents=True, exist_ok=True)
    for name, photo in read_photos(photos).items():
        Image.fromarray(photo).save(folder / "photos" / f"{Path(name).stem}.jpg", quality=92)
    for style in recipe.styles:
        copy = folder / "paintings" / style.painting
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(paintings / style.painting, copy)
    weights = {name: weight.half() for name, weight in read_vgg_weights(vgg).items()}
    save_file(weights, folder / "vgg16.safetensors")
