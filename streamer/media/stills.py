"""Recognising and writing still pictures."""

import warnings
from pathlib import Path

from PIL import Image, UnidentifiedImageError
from pillow_heif import register_heif_opener

from engines.errors import StreamerError
from engines.layout import MAX_SIDE, check_size

STILL_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP"}
QUALITY = 95
ANIMATED_FORMATS = ("GIF", "PNG", "WEBP", "AVIF")  # other formats' extra frames are not a film


def is_still(path: Path) -> bool:
    """Judged by content. Refuses a picture that is too large before decoding it."""
    register_heif_opener()
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as picture:
            animated = picture.format in ANIMATED_FORMATS and getattr(picture, "is_animated", False)
            if animated and picture.format == "WEBP":
                raise StreamerError(f"{path} is an animated WebP, which cannot be read yet")
            if animated or picture.format == "MPEG":  # Pillow can name MPEG, but not read it
                return False
            check_size(*picture.size)
            return True
    except UnidentifiedImageError:
        return False
    except Image.DecompressionBombError as error:
        raise StreamerError(
            f"{path} is too large: the limit is {MAX_SIDE} pixels a side"
        ) from error


def write_still(picture: Image.Image, path: Path, still_format: str) -> None:
    if still_format == "JPEG" and picture.mode == "RGBA":
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture)
        picture = picture.convert("RGB")
    # Brush marks barely compress, so PNG's default effort only costs time.
    picture.save(path, still_format, quality=QUALITY, compress_level=1)
