"""Reading still pictures as a viewer shows them."""

import io
import warnings
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms, ImageOps

from engines.errors import StreamerError
from engines.layout import MAX_SIDE


@cache
def picture_suffixes() -> frozenset[str]:
    with suppress(ImportError):  # a machine that only trains may lack it
        from pillow_heif import register_heif_opener

        register_heif_opener()
    readable = {name for name, kind in Image.registered_extensions().items() if kind in Image.OPEN}
    return frozenset(readable - {".mpg", ".mpeg", ".h5", ".hdf", ".eps", ".ps"})


def open_picture(path: Path | io.BytesIO) -> Image.Image:
    """Nothing is decoded yet."""
    picture_suffixes()
    try:
        with warnings.catch_warnings(action="ignore"):
            # Pillow hands EPS to Ghostscript, which would run the file as a program.
            return Image.open(path, formats=[name for name in Image.ID if name != "EPS"])
    except Image.DecompressionBombError as error:
        raise StreamerError(
            f"the picture is too large: the limit is {MAX_SIDE} pixels a side"
        ) from error


def is_picture(path: Path) -> bool:
    try:
        with open_picture(path) as picture:
            return picture.format != "MPEG"
    except Image.UnidentifiedImageError:
        return False


def files_in(folder: Path) -> list[Path]:
    """In its subfolders too, but nothing hidden."""
    found = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return sorted(folder / p for p in found if not any(name.startswith(".") for name in p.parts))


def pictures_in(folder: Path) -> list[Path]:
    return [path for path in files_in(folder) if path.suffix.lower() in picture_suffixes()]


def read_picture(path: Path | io.BytesIO, enough: int | None = None) -> Image.Image:
    """Return the picture upright, in 8-bit sRGB, as RGB or RGBA.

    If a short side is `enough`, a JPEG is decoded at a fraction of its size, which is quicker.
    """
    with open_picture(path) as stored:
        if enough:
            stored.draft(None, (2 * enough, 2 * enough))
        picture = ImageOps.exif_transpose(stored)
    profile = picture.info.get("icc_profile")
    if picture.mode.startswith("I;16"):  # Pillow's own conversion clips instead of scaling
        picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    mode = "RGBA" if picture.has_transparency_data else "RGB"
    if profile and picture.mode in (mode, "CMYK"):
        source, srgb = io.BytesIO(profile), ImageCms.createProfile("sRGB")
        with suppress(ImageCms.PyCMSError):  # viewers ignore a broken profile too
            picture = ImageCms.profileToProfile(picture, source, srgb, outputMode=mode) or picture
    return picture.convert(mode)


def on_white(picture: Image.Image) -> Image.Image:
    if picture.mode == "RGBA":
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture)
    return picture.convert("RGB")


def read_opaque(path: Path | io.BytesIO, enough: int | None = None) -> Image.Image:
    return on_white(read_picture(path, enough))


def with_short_side(picture: Image.Image, short_side: int) -> Image.Image:
    scale = short_side / min(picture.size)
    size = round(picture.width * scale), round(picture.height * scale)
    return picture.resize(size, Image.Resampling.LANCZOS, reducing_gap=3)
