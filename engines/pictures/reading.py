"""Reading still pictures as a viewer shows them."""

import io
import logging
import re
import stat
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageOps, PngImagePlugin

from engines.errors import StreamerError
from engines.files import MALFORMED
from engines.layout import MAX_SIDE
from engines.pictures import deep
from engines.pictures.deep import decode_heif, decode_with_opencv, from_unit_range, unit_range
from engines.pictures.tone import LINEAR, STEPS, ColourSpace

log = logging.getLogger(__name__)

PREVIEW_SUFFIX = ".preview.jpg"
HEADER_BYTES = 2**20
# Pillow reads neither box. Each gives the primaries, and then the transfer curve.
CODE_POINTS = {"PNG": rb"\0\0\0\x04cICP(.)(.)", "AVIF": rb"colrnclx\0(.)\0(.)"}

# Editors keep their history in one text chunk, which Pillow would refuse past 1 MB.
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY


@cache
def picture_suffixes() -> frozenset[str]:
    """The extensions of the still formats that can be read, in lower case."""
    with suppress(ImportError):  # a machine that only trains may lack it
        from pillow_heif import register_heif_opener

        register_heif_opener()
    readable = {name for name, kind in Image.registered_extensions().items() if kind in Image.OPEN}
    return frozenset(readable - {".mpg", ".mpeg", ".h5", ".hdf", ".eps", ".ps"}).union(
        deep.SUFFIXES
    )


@contextmanager
def decoding() -> Iterator[None]:
    """Pillow has many errors for a bad file. Here each becomes an OSError."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except Image.DecompressionBombError as error:
        raise StreamerError(
            f"the picture is too large: the limit is {MAX_SIDE} pixels a side"
        ) from error
    except StreamerError:
        raise
    except (SyntaxError, EOFError, struct.error, *MALFORMED) as error:
        raise OSError(f"the picture is damaged ({error})") from error


def _content(path: Path | io.BytesIO, size: int | None = None) -> bytes:
    if isinstance(path, io.BytesIO):
        return path.getvalue()[:size]
    with path.open("rb") as file:
        return file.read(size)


def open_picture(path: Path | io.BytesIO) -> Image.Image:
    """Nothing is decoded yet, unless it is of a kind that Pillow cannot open."""
    picture_suffixes()
    with decoding():
        try:
            # Pillow hands EPS to Ghostscript, which would run the file as a program.
            return Image.open(path, formats=[name for name in Image.ID if name != "EPS"])
        except Image.UnidentifiedImageError:
            if _content(path, 4) not in deep.FORMATS:
                raise
        return deep.open_deep_picture(_content(path))


def is_picture(path: Path) -> bool:
    """By its content. A damaged picture counts, so that reading it can name the damage."""
    try:
        with open_picture(path) as picture:
            return picture.format != "MPEG"
    except OSError as error:
        if error.errno:
            raise
        return not isinstance(error, Image.UnidentifiedImageError)  # a damaged one is still one


def files_in(folder: Path, above: tuple[Path, ...] = ()) -> list[Path]:
    """In its subfolders too, linked or not, but nothing hidden. `above` are the folders entered."""
    files, entered = [], (*above, folder.resolve())
    for path in sorted(path for path in folder.iterdir() if not path.name.startswith(".")):
        try:
            if not stat.S_ISDIR(mode := path.stat().st_mode):
                files += [path] * stat.S_ISREG(mode)
            elif not any(place.is_relative_to(path.resolve()) for place in entered):  # a loop
                files += files_in(path, entered)
        except OSError as error:
            log.warning("left out %s: %s", path, error.strerror)
    return files


def pictures_in(folder: Path) -> list[Path]:
    """But not training's previews, which may be written among the pictures that it reads."""
    pictures = (path for path in files_in(folder) if path.suffix.lower() in picture_suffixes())
    return [path for path in pictures if not path.name.endswith(PREVIEW_SUFFIX)]


def frames_of(stored: Image.Image) -> Iterator[Image.Image]:
    """The open file, turned to each of its frames or pages."""
    with decoding():
        count = getattr(stored, "n_frames", 1)
    for number in range(count):
        with decoding():
            stored.seek(number)
            stored.getexif()
        yield stored


def colour_space(stored: Image.Image, path: Path | io.BytesIO) -> ColourSpace:
    """What the file states in code points, where no ICC profile takes their place."""
    if stored.info.get("icc_profile") and stored.format != "PNG":
        return ColourSpace()
    if stated := stored.info.get("nclx_profile"):
        return ColourSpace(stated["color_primaries"], stated["transfer_characteristics"])
    if pattern := CODE_POINTS.get(stored.format or ""):
        header = re.split(b"IDAT|mdat", _content(path, HEADER_BYTES), maxsplit=1)[0]
        if found := re.search(pattern, header, re.DOTALL):
            return ColourSpace(*map(ord, found.groups()))
    linear = stored.info.get("gamma") == 1 and not stored.info.keys() & {"srgb", "icc_profile"}
    return ColourSpace(transfer=LINEAR) if linear else ColourSpace()


def _in_eight_bits(picture: Image.Image, bits: int) -> Image.Image:
    """Pillow's own conversion clips instead of scaling."""
    if not picture.mode.startswith(("I", "F")):
        return picture
    values = np.asarray(picture)
    return from_unit_range(values / (2**bits - 1) if bits == 12 else unit_range(values))


def _converted(values: np.ndarray, space: ColourSpace) -> Image.Image:
    """Of H×W×3 or 4 floats."""
    values[..., :3] = space.rgb_to_sdr(
        (values[..., :3] * STEPS + 0.5).astype(np.uint16), still=True
    )
    return from_unit_range(values)


def as_shown(stored: Image.Image, space: ColourSpace) -> Image.Image:
    """An open file's present frame: upright, in 8-bit sRGB, as RGB or RGBA."""
    [bits, *_] = getattr(stored, "tag_v2", {}).get(ExifTags.Base.BitsPerSample, [0])
    with decoding():
        picture = ImageOps.exif_transpose(stored)
        profile, picture = picture.info.get("icc_profile"), _in_eight_bits(picture, bits)
        shown = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    if not space.is_ordinary:
        return _converted(unit_range(np.asarray(shown)), space)
    if profile:
        own = {"L": "L", "LA": "L", "CMYK": "CMYK"}.get(picture.mode, "RGB")
        colours, srgb = (
            (shown if own == "RGB" else picture).convert(own),
            ImageCms.createProfile("sRGB"),
        )
        with suppress(ImageCms.PyCMSError):  # viewers ignore a broken profile too
            mapped = ImageCms.profileToProfile(colours, io.BytesIO(profile), srgb, outputMode="RGB")
            return Image.merge(shown.mode, (*(mapped or shown).split()[:3], *shown.split()[3:]))
    return shown


def read_picture(path: Path | io.BytesIO, enough: int | None = None) -> Image.Image:
    """Return the picture upright, in 8-bit sRGB, as RGB or RGBA.

    If a short side is `enough`, a JPEG is decoded at a fraction of its size, which is quicker.
    """
    with open_picture(path) as stored, decoding():
        if enough:
            stored.draft(None, (2 * enough, 2 * enough))
        space = colour_space(stored, path)
        if not space.is_ordinary:  # eight bits of such a curve would band
            if stored.format == "HEIF":
                return _converted(decode_heif(_content(path)), space)
            if stored.format == "PNG" and not stored.getexif():
                return _converted(decode_with_opencv(_content(path)), space)
        return as_shown(stored, space)


def on_white(picture: Image.Image) -> Image.Image:
    """As RGB, with white under whatever is transparent."""
    if picture.mode == "RGBA":
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture)
    return picture.convert("RGB")


def read_opaque(path: Path | io.BytesIO, enough: int | None = None) -> Image.Image:
    """As `read_picture`, but always RGB, on white."""
    return on_white(read_picture(path, enough))


def with_short_side(picture: Image.Image, short_side: int) -> Image.Image:
    """Resized in proportion, so that its short side has so many pixels."""
    scale = short_side / min(picture.size)
    size = round(picture.width * scale), round(picture.height * scale)
    return picture.resize(size, Image.Resampling.LANCZOS, reducing_gap=3)
