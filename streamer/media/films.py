"""Opening any kind of moving picture. Those that FFmpeg misreads are read by Pillow."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.codec.hwaccel import HWAccel
from PIL import Image, ImageSequence

from engines.errors import StreamerError, UsageError
from engines.layout import check_size
from engines.pictures import is_picture, open_picture, read_picture
from streamer.media.containers import open_input
from streamer.media.numbering import Numbering
from streamer.media.reader import USUAL_RATE, Film, Timed, VideoReader
from streamer.sizes import FrameSize

PILLOWS_ANIMATIONS = ("WEBP", "AVIF")
BROWSERS_SHORTEST_MS, BROWSERS_USUAL_MS = 11, 100


def _as_frame(picture: Image.Image) -> av.VideoFrame:
    return av.VideoFrame.from_ndarray(
        np.asarray(picture), "rgba" if picture.mode == "RGBA" else "rgb24"
    )


class _NumberedFrames(Film):
    seekable = True

    def __init__(
        self, files: list[Path], rate: Fraction, size: FrameSize | None, deep: bool
    ) -> None:
        self.files, self.estimated_frames, self.seconds = (
            files,
            len(files),
            float(len(files) / rate),
        )
        with open_picture(files[0]) as first:
            check_size(*first.size)
        self._begin(_as_frame(read_picture(files[0])), 1 / rate, rate, size, deep)

    def _timed(self, since: float) -> Iterator[Timed]:
        for number in range(int(max(since, 0)), len(self.files)):
            try:
                yield _as_frame(read_picture(self.files[number])), number, 1
            except OSError:
                self.damaged_frames += 1


class _Animation(Film):
    def __init__(
        self, picture: Image.Image, path: Path, size: FrameSize | None, deep: bool
    ) -> None:
        check_size(*picture.size)
        self._picture, self.files = picture, [path]
        self.estimated_frames = getattr(picture, "n_frames", None)
        first, _, duration = next(self._timed(0))
        self._begin(first, Fraction(1, 1000), Fraction(1000, duration), size, deep)

    def _timed(self, since: float) -> Iterator[Timed]:
        pts = 0
        for picture in ImageSequence.Iterator(self._picture):
            frame = _as_frame(picture.convert("RGBA"))
            stated = round(picture.info.get("duration", 0))
            duration = stated if stated >= BROWSERS_SHORTEST_MS else BROWSERS_USUAL_MS
            yield frame, pts, duration
            pts += duration


@contextmanager
def open_film(
    path: Path,
    size: FrameSize | None = None,
    deep: bool = False,
    rate: Fraction | None = None,
    decoder: HWAccel | None = None,
) -> Iterator[Film]:
    """`deep` gives planes of floats, with full chroma. `rate` is for numbered frames."""
    if not path.exists() and (numbering := Numbering.of(path)):
        if not (files := numbering.existing()):
            raise StreamerError(f"no file is named like {path}")
        yield _NumberedFrames(files, rate or USUAL_RATE, size, deep)
        return
    if rate:
        raise UsageError(f"fps is for numbered frames, and {path} has its own times")
    if is_picture(path):
        with open_picture(path) as picture:
            if picture.format in PILLOWS_ANIMATIONS:
                yield _Animation(picture, path, size, deep)
                return
    with open_input(path, decoder) as container:
        yield VideoReader(container, path, size, deep)
