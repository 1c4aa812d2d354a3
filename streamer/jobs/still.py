"""Stylizing one still picture."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from engines.compile.selection import AUTO, without_compiling
from engines.errors import StreamerError, UsageError
from engines.layout import BEST, check_size
from engines.pictures.reading import decoding, open_picture
from engines.runtimes import Engine
from streamer.failures import explained
from streamer.jobs.request import Request
from streamer.media.numbering import Numbering
from streamer.media.stills import (
    STILL_FORMATS,
    format_for,
    is_still,
    location_of,
    read_pages,
    write_pages,
)
from streamer.mixing import Cue, start_rgb_session, styles_of
from streamer.reports import Report, report_of
from streamer.session import Session
from streamer.settings import Settings
from streamer.storage.destination import Destination

log = logging.getLogger(__name__)

COMMON_SIZE, KEPT_SIZES = 12, 2  # so many pictures of a size repay compiling for it


def is_one_picture(source: Path) -> bool:
    """Whether it is a still, and not a video, an animation or numbered frames."""
    with explained(f"cannot read {source}"):
        if source.exists() and not source.is_file():
            raise UsageError(f"cannot read {source}: it is a device, not a file")
        return (source.exists() or not Numbering.of(source)) and is_still(source)


def shown_size(path: Path) -> tuple[int, int] | None:
    """Its width and height once it is upright, or None if it cannot be read."""
    with suppress(OSError, StreamerError), open_picture(path) as picture, decoding():
        # From the header alone: `getexif` would decode a PNG.
        (exif := Image.Exif()).load(picture.info.get("exif", b""))
        turned = exif.get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        return picture.size[::-1] if turned else picture.size
    return None


class Easel:
    """Starts the session of each still, and keeps those that are of use again."""

    def __init__(
        self, settings: Settings, sizes: Iterable[tuple[int, int]] = (), cues: Sequence[Cue] = ()
    ) -> None:
        """`sizes` are those of the pictures to come."""
        self._settings, self._counts, self._cues = settings, Counter(sizes), cues
        self.session = lru_cache(KEPT_SIZES)(self._start)

    def _start(self, size: tuple[int, int]) -> Session:
        config = self._settings.config
        if self._counts[size] < COMMON_SIZE:
            styles = styles_of(self._settings, self._cues)
            config = without_compiling(config, styles, self._counts.total())
        if config.quality == AUTO:
            config = replace(config, quality=BEST)
        alone = replace(self._settings.controls, smoothing=0)
        return start_rgb_session(
            replace(self._settings, config=config, controls=alone), *size, self._cues
        )


def paint_picture(picture: Image.Image, easel: Easel) -> tuple[Image.Image, Engine]:
    """The stylized picture, with its alpha kept, and the engine that made it."""
    session = easel.session(picture.size)
    rgb, *mattes = session.stylize(session.analyse([np.asarray(picture.convert("RGB"))]))
    painted = Image.fromarray(rgb)
    if picture.mode == "RGBA":
        mattes.append(np.asarray(picture.getchannel("A")))
    if mattes:
        painted.putalpha(Image.fromarray(np.min(mattes, 0)))
    return painted, session.engine


def paint_still(source: Path, output: Path, request: Request, easel: Easel | None = None) -> Report:
    """Stylize a picture file, or each page of a TIFF."""
    destination = Destination(output, request.inputs, request.overwrite)
    still_format, engines = format_for(output, STILL_FORMATS, "a picture"), list[Engine]()

    def painted_pages(easel: Easel) -> Iterator[Image.Image]:
        with explained(f"cannot read {source}"):
            for number, picture in enumerate(read_pages(source)):
                if number and still_format != "TIFF":
                    log.warning("left out all but the first page of %s; .tif keeps them", source)
                    return
                if size := request.size:
                    check_size(*size.fit(*picture.size))
                    picture = picture.resize(size.fit(*picture.size), Image.Resampling.LANCZOS)
                painted, engine = paint_picture(picture, easel)
                engines.append(engine)
                yield painted

    with destination.claimed():
        with explained(f"cannot read {source}"):
            location = location_of(source) if request.keep_location else b""
        with destination.writing():
            pages = painted_pages(easel or Easel(request.settings, cues=request.cues))
            write_pages(pages, destination.draft, still_format, location)
            destination.publish()
    return report_of(output, len(engines), engines[0])
