"""The photographs and paintings that training reads."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter

from calibration.recipe import StyleRecipe
from engines.errors import UsageError
from engines.pictures import read_picture

PHOTO_SHORT_SIDE = 320


def _scaled(picture: Image.Image, short_side: int) -> Image.Image:
    scale = short_side / min(picture.size)
    size = round(picture.width * scale), round(picture.height * scale)
    return picture.convert("RGB").resize(size, Image.Resampling.LANCZOS)


def read_photos(folder: Path) -> dict[str, np.ndarray]:
    suffixes = Image.registered_extensions()
    paths = sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in suffixes)
    if not paths:
        raise UsageError(f"no photographs in {folder}")
    return {path.name: np.asarray(_scaled(read_picture(path), PHOTO_SHORT_SIDE)) for path in paths}


def read_painting(folder: Path, style: StyleRecipe) -> np.ndarray:
    """The painting as its recipe wants it imitated, at the generator's scale."""
    picture = read_picture(folder / style.painting)
    left, top, right, bottom = np.multiply(style.region, picture.size * 2).tolist()
    picture = _scaled(picture.crop((left, top, right, bottom)), style.short_side)
    picture = picture.filter(ImageFilter.GaussianBlur(style.soften))
    picture = ImageEnhance.Color(picture).enhance(style.saturation)
    return np.asarray(ImageEnhance.Contrast(picture).enhance(style.contrast))
