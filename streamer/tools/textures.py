"""`streamer texture`: a style with no scene in it, stylized from noise."""

from pathlib import Path

import numpy as np
from PIL import Image

from streamer.jobs.still import Easel, paint_picture
from streamer.media.stills import STILL_FORMATS, format_for, write_still
from streamer.settings import Settings
from streamer.storage.destination import Destination
from streamer.storage.inputs import Inputs

NOISE_SIDE = 512  # the longer one
CONTRAST, COLOURFULNESS = 45, 0.35
BROADEST_WAVES = 4  # across the picture


def noise_picture(width: int, height: int, seed: int) -> Image.Image:
    """Clouds, with as much at each scale as a photograph has."""
    rows, columns = (max(side * NOISE_SIDE // max(width, height), 2) for side in (height, width))
    frequency = np.hypot(np.fft.fftfreq(rows)[:, None], np.fft.rfftfreq(columns)) * NOISE_SIDE
    white = np.random.default_rng(seed).standard_normal((4, rows, columns))
    shaped = np.fft.rfft2(white) / np.maximum(frequency, BROADEST_WAVES) ** 1.4
    clouds = np.fft.irfft2(shaped, (rows, columns))
    rgb = np.dstack(clouds[0] + COLOURFULNESS * clouds[1:]) / clouds[0].std()
    picture = Image.fromarray((128 + CONTRAST * rgb).clip(0, 255).astype(np.uint8))
    return picture.resize((width, height), Image.Resampling.BICUBIC)


def paint_texture(
    output: Path, settings: Settings, size: tuple[int, int], seed: int, overwrite: bool
) -> None:
    """Stylize a picture of clouds, of this width and height, into a file."""
    still_format = format_for(output, STILL_FORMATS, "a texture")
    destination = Destination(output, Inputs(*settings.files), overwrite)
    painted, _ = paint_picture(noise_picture(*size, seed), Easel(settings))
    destination.save(lambda path: write_still(painted, path, still_format))
