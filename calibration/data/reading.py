"""The photographs and style images that training reads."""

import logging
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter

from calibration.recipe import Recipe, StyleRecipe
from engines.errors import StreamerError, UsageError
from engines.pictures.reading import pictures_in, read_opaque, with_short_side
from engines.pictures.style_images import read_style_image

log = logging.getLogger(__name__)

PHOTO_SHORT_SIDE = 320
COLLECTION_SHORT_SIDE = 560

Pictures = dict[str, np.ndarray]


def shrunk(picture: np.ndarray, short_side: int) -> np.ndarray:
    """Never enlarged."""
    return np.asarray(
        with_short_side(Image.fromarray(picture), min(short_side, *picture.shape[:2]))
    )


def read_pictures(
    paths: Iterable[Path],
    short_side: int,
    what: str,
    read: Callable[[Path, int], Image.Image] = read_opaque,
) -> dict[Path, np.ndarray]:
    """Those that can be read, no larger than `short_side`."""
    pictures, skipped = {}, []
    for path in paths:
        try:
            picture = read(path, short_side)
        except (StreamerError, OSError):
            skipped.append(path.name)
            continue
        pictures[path] = shrunk(np.asarray(picture), short_side)
    if skipped:
        log.warning("skipped %d unreadable, such as %s, among %s", len(skipped), skipped[0], what)
    if not pictures:
        raise UsageError(f"nothing to read among {what}")
    return pictures


def read_photos(folder: Path) -> Pictures:
    """A folder's photographs at the training size, by their paths within it."""
    photos = read_pictures(pictures_in(folder), PHOTO_SHORT_SIDE, f"the photographs in {folder}")
    return {path.relative_to(folder).as_posix(): photo for path, photo in photos.items()}


def read_collection(folder: Path, recipe: Recipe) -> Pictures:
    """The style images that the recipe's patterns choose, without those held out."""
    if not recipe.collection:
        return {}
    chosen, left_out = (
        {path for pattern in patterns for path in folder.glob(pattern)}
        for patterns in (recipe.collection, recipe.held_out)
    )
    paintings = read_pictures(
        sorted(chosen - left_out), COLLECTION_SHORT_SIDE, "the collection", read_style_image
    )
    return {path.relative_to(folder).as_posix(): picture for path, picture in paintings.items()}


def prepared(picture: Image.Image, style: StyleRecipe) -> np.ndarray:
    """A style image as its recipe wants it imitated, at the generator's scale."""
    left, top, right, bottom = np.multiply(style.region, picture.size * 2).tolist()
    picture = with_short_side(picture.crop((left, top, right, bottom)), style.short_side)
    picture = picture.filter(ImageFilter.GaussianBlur(style.soften))
    picture = ImageEnhance.Color(picture).enhance(style.saturation)
    picture = ImageEnhance.Brightness(picture).enhance(style.brightness)
    return np.asarray(ImageEnhance.Contrast(picture).enhance(style.contrast))


def read_paintings(folder: Path, recipe: Recipe) -> Pictures:
    """Each style's image, prepared as the recipe says, by the style's name."""
    with_one = [style for style in recipe.styles if style.painting]
    return {
        style.name: prepared(read_style_image(folder / style.painting), style) for style in with_one
    }
