"""Reading still pictures as a viewer shows them."""

import io
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms, ImageOps


def read_picture(path: Path) -> Image.Image:
    """Return the picture upright, in 8-bit sRGB, as RGB or RGBA."""
    with Image.open(path) as stored:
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
