"""Decoding on an NVIDIA card, where a trial shows that it gives what software does."""

import logging
from pathlib import Path

import av
import numpy as np
from av.codec.hwaccel import HWAccel

from engines.errors import StreamerError
from engines.runtimes import nvidia
from streamer.media.containers import open_input
from streamer.media.frames import VideoShape
from streamer.media.reading.reader import VideoReader

log = logging.getLogger(__name__)

MAX_MEAN_GAP = 1  # in levels; the older codecs do not fix their rounding


def _first_picture(path: Path, decoder: HWAccel | None) -> tuple[VideoShape, np.ndarray]:
    with open_input(path, decoder) as container:
        reader = VideoReader(container, path)
        return reader.shape, np.concatenate([plane.ravel() for plane in next(iter(reader)).planes])


def hardware_decoder(path: Path) -> HWAccel | None:
    """NVDEC, if it decodes this file's first frame as software does; or else None."""
    if not nvidia.has_gpu():
        return None
    try:
        decoder = HWAccel("cuda")
        shape, picture = _first_picture(path, decoder)
    except (av.FFmpegError, StreamerError, ValueError, RuntimeError) as error:
        log.debug("NVDEC: %s", error)
        return None
    true_shape, true_picture = _first_picture(path, None)
    alike = (
        shape == true_shape and np.abs(picture.astype(int) - true_picture).mean() <= MAX_MEAN_GAP
    )
    return decoder if alike else None
