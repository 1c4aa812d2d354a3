"""Recognising and writing still pictures."""

from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from typing import Any, TypeVar

from PIL import ExifTags, Image, UnidentifiedImageError

from engines.errors import UsageError
from engines.layout import check_size
from engines.pictures import on_white, open_picture

Format = TypeVar("Format")

STILL_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP"}
STILL_FORMATS |= {".avif": "AVIF", ".tif": "TIFF", ".tiff": "TIFF", ".bmp": "BMP"}
OPAQUE_FORMATS = ("JPEG", "BMP")
QUALITY = 95
ANIMATED_FORMATS = ("GIF", "PNG", "WEBP", "AVIF")  # other formats' extra frames are not a film


def is_still(path: Path) -> bool:
    """Judged by content. Refuses a picture that is too large before decoding it."""
    try:
        with open_picture(path) as picture:
            animated = picture.format in ANIMATED_FORMATS and getattr(picture, "is_animated", False)
            if animated or picture.format == "MPEG":  # Pillow can name MPEG, but not read it
                return False
            check_size(*picture.size)
            return True
    except UnidentifiedImageError:
        return False


def format_for(output: Path, formats: Mapping[str, Format], kind: str) -> Format:
    if (chosen := formats.get(output.suffix.lower())) is None:
        raise UsageError(f"cannot write {kind} as {output}: end the name in {', '.join(formats)}")
    return chosen


def location_of(path: Path) -> bytes:
    """EXIF that holds where a photograph was taken, and nothing else."""
    with open_picture(path) as picture:
        place = picture.getexif().get_ifd(ExifTags.IFD.GPSInfo)
    exif = Image.Exif()
    exif[ExifTags.IFD.GPSInfo] = place
    return exif.tobytes() if place else b""


def write_still(
    picture: Image.Image, path: Path | BytesIO, still_format: str, exif: bytes = b""
) -> None:
    if still_format in OPAQUE_FORMATS:
        picture = on_white(picture)
    options: dict[str, Any] = {"exif": exif} if exif else {}
    if still_format != "TIFF":
        options["quality"] = QUALITY
    # Brush marks barely compress, so PNG's default effort only costs time.
    picture.save(path, still_format, compress_level=1, **options)
