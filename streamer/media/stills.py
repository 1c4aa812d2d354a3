"""Recognising and writing still pictures."""

from collections.abc import Iterable, Iterator, Mapping
from io import BytesIO
from pathlib import Path
from typing import IO, Any

from PIL import ExifTags, Image, TiffImagePlugin, UnidentifiedImageError

from engines.errors import UsageError
from engines.layout import check_size
from engines.pictures.reading import (
    as_shown,
    colour_space,
    decoding,
    frames_of,
    on_white,
    open_picture,
    read_picture,
)

STILL_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP"}
STILL_FORMATS |= {".avif": "AVIF", ".tif": "TIFF", ".tiff": "TIFF", ".bmp": "BMP"}
SEQUENCE_FORMATS = STILL_FORMATS | {".exr": "EXR", ".dpx": "DPX"}
OPAQUE_FORMATS = ("JPEG", "BMP")
QUALITY = 95
ANIMATED_FORMATS = ("GIF", "PNG", "WEBP", "AVIF")  # other formats' extra frames are not a video
PAGED_FORMATS = ("TIFF", "HEIF")  # and the rest's are thumbnails, layers or depth maps
REDUCED_COPY = 1  # a flag of TIFF's NewSubfileType


def is_still(path: Path) -> bool:
    """Judged by content. Refuses a picture that is too large before decoding it."""
    try:
        with open_picture(path) as picture, decoding():
            animated = picture.format in ANIMATED_FORMATS and getattr(picture, "is_animated", False)
            if animated or picture.format == "MPEG":  # Pillow can name MPEG, but not read it
                return False
            check_size(*picture.size)
            return True
    except UnidentifiedImageError:
        return False


def format_for[Format](output: Path, formats: Mapping[str, Format], kind: str) -> Format:
    """The format that the output's extension names. `kind` is for the error message."""
    if (chosen := formats.get(output.suffix.lower())) is None:
        raise UsageError(f"cannot write {kind} as {output}: end the name in {', '.join(formats)}")
    return chosen


def drops_alpha(path: Path) -> bool:
    """Whether it names a kind of picture that has no transparency."""
    return STILL_FORMATS.get(path.suffix.lower()) in OPAQUE_FORMATS


def read_pages(path: Path) -> Iterator[Image.Image]:
    """The main picture, and then any other page, each as `read_picture` gives it."""
    yield read_picture(path)
    with open_picture(path) as stored:
        main = stored.tell()
        for page in frames_of(stored) if stored.format in PAGED_FORMATS else ():
            kind = page.getexif().get(ExifTags.Base.NewSubfileType, 0)
            if page.tell() != main and not kind & REDUCED_COPY:
                check_size(*page.size)
                yield as_shown(page, colour_space(page, path))


def location_of(path: Path) -> bytes:
    """EXIF that holds where a photograph was taken, and nothing else."""
    with open_picture(path) as picture, decoding():
        place = picture.getexif().get_ifd(ExifTags.IFD.GPSInfo)
    exif = Image.Exif()
    exif[ExifTags.IFD.GPSInfo] = place
    return exif.tobytes() if place else b""


def write_still(
    picture: Image.Image, path: Path | IO[bytes], still_format: str, exif: bytes = b""
) -> None:
    """Save it in one of Pillow's formats, on white if that has no alpha."""
    if still_format in OPAQUE_FORMATS:
        picture = on_white(picture)
    options: dict[str, Any] = {"exif": exif} if exif else {}
    if still_format != "TIFF":
        options["quality"] = QUALITY
    # Brush marks barely compress, so PNG's default effort only costs time.
    picture.save(path, still_format, compress_level=1, **options)


def write_pages(pages: Iterable[Image.Image], path: Path, still_format: str, exif: bytes) -> None:
    """Only TIFF holds more than one."""
    if still_format != "TIFF":
        [page] = pages
        write_still(page, path, still_format, exif)
        return
    with path.open("w+b") as file:
        tiff = TiffImagePlugin.AppendingTiffWriter(file)
        try:
            for page in pages:
                write_still(page, tiff, still_format, exif)
                tiff.newFrame()
        finally:
            # Its own `close` never marks it closed, so it would write again as it is collected.
            BytesIO.close(tiff)
