"""`stylize`: painting a video or a still from one file into another."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from engines.analysis import Motion
from engines.catalogue import DEFAULT_STYLE, find_style
from engines.errors import UsageError
from engines.layout import BEST, check_size
from engines.pictures import read_picture
from engines.ports import DEFAULT_SMOOTHING, Controls
from engines.runtimes import Engine
from engines.selection import AUTO, REFERENCE, Choice
from streamer.destination import Destination
from streamer.failures import explained
from streamer.media.assembly import assemble
from streamer.media.containers import CONTAINERS, open_input
from streamer.media.encoders import DEFAULT_CRF, MAX_CRF
from streamer.media.frames import Frame
from streamer.media.nvdec import hardware_decoder
from streamer.media.reader import VideoReader
from streamer.media.segments import SegmentWriter
from streamer.media.stills import STILL_FORMATS, format_for, is_still, write_still
from streamer.painting import Painting, Settings, start_rgb_painting
from streamer.pipeline import run_pipeline
from streamer.reports import Interrupted, Report
from streamer.sizes import FrameSize, parse_size

log = logging.getLogger(__name__)

Progress = Callable[[int, int | None], None]  # frames done, and the estimated total


def stylize(
    source: str | Path,
    output: str | Path,
    style: str | Path = DEFAULT_STYLE,
    *,
    strength: float = 1.0,
    smoothing: float = DEFAULT_SMOOTHING,
    keep_colors: bool = False,
    brush: float = 1.0,
    quality: str = AUTO,
    size: str | None = None,
    engine: str = AUTO,
    precision: str = AUTO,
    crf: int = DEFAULT_CRF,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Report:
    """Paint the video or picture `source` into `output`, whose extension chooses the format."""
    started = time.perf_counter()
    source, output = Path(source).expanduser(), Path(output).expanduser()
    controls = Controls(strength, smoothing, keep_colors)
    settings = Settings(find_style(style), controls, Choice(engine, precision, quality, brush))
    frame_size = None if size is None else parse_size(size)
    if not 0 <= crf <= MAX_CRF:
        raise UsageError(f"crf must be from 0 to {MAX_CRF}, not {crf}")
    with _reading(source):
        if source.exists() and not source.is_file():
            raise UsageError(f"cannot read {source}: it is a folder, pipe or device, not a file")
        still = is_still(source)
    destination = Destination(output, [source], overwrite)
    with destination.claimed():
        if still:
            frames, used = 1, _paint_still(source, destination, settings, frame_size)
        else:
            with _reading(source), open_input(source, hardware_decoder(source)) as container:
                reader = VideoReader(container, source, frame_size)
                job = _VideoJob(reader, destination, settings, crf)
                frames, used = job.run(progress), job.painting.engine
    seconds = time.perf_counter() - started
    return Report(output, frames, seconds, used.name, used.precision, used.layout.quality)


def _reading(source: Path) -> AbstractContextManager[None]:
    return explained(f"cannot read {source}")


def paint_picture(picture: Image.Image, settings: Settings) -> tuple[Image.Image, Engine]:
    # For one frame, compiling for its size takes longer than painting it at the best quality.
    choice = settings.choice
    if choice.engine == choice.precision == AUTO:
        choice = replace(choice, engine=REFERENCE)
    if choice.quality == AUTO:
        choice = replace(choice, quality=BEST)
    painting = start_rgb_painting(replace(settings, choice=choice), *picture.size)
    planes = [np.asarray(picture.convert("RGB"))]
    painted = Image.fromarray(painting.paint(planes, painting.analyse(planes))[0])
    if picture.mode == "RGBA":
        painted.putalpha(picture.getchannel("A"))
    return painted, painting.engine


def _paint_still(
    source: Path, destination: Destination, settings: Settings, size: FrameSize | None
) -> Engine:
    still_format = format_for(destination.path, STILL_FORMATS, "a picture")
    with _reading(source):
        picture = read_picture(source)
    if size:
        check_size(*size.fit(*picture.size))
        picture = picture.resize(size.fit(*picture.size), Image.Resampling.LANCZOS)
    painted, engine = paint_picture(picture, settings)
    with destination.writing():
        write_still(painted, destination.draft, still_format)
        destination.publish()
    return engine


class _VideoJob:
    def __init__(
        self, reader: VideoReader, destination: Destination, settings: Settings, crf: int
    ) -> None:
        self._reader, self._destination, shape = reader, destination, reader.shape
        self._kind = format_for(destination.path, CONTAINERS, "a video")
        self.painting = Painting(
            settings, (shape.width, shape.height, "yuv420"), shape.colours.coding
        )
        self._segments = SegmentWriter(destination.folder, shape, crf)
        if shape.even_size != (shape.width, shape.height):
            log.warning("padded to %dx%d, because H.264 needs even sides", *shape.even_size)

    def run(self, progress: Progress | None) -> int:
        """Return the number of frames."""
        total = self._reader.estimated_frames

        def encode(frame: Frame) -> None:
            with self._destination.writing():
                self._segments.write(frame)
            if progress:
                progress(self._segments.frames, total)

        with closing(self._segments):
            try:
                run_pipeline(self._capture(), self.painting.paint_all, encode)
                with self._destination.writing():
                    self._segments.finish_segment()
                    self._assemble(partial=False)
                    self._destination.publish()
            except KeyboardInterrupt:
                with self._destination.writing():
                    self._segments.finish_segment()
                    if not self._segments.paths:
                        raise
                    self._assemble(partial=True)
                    raise Interrupted(self._destination.publish_partial()) from None
        return self._segments.frames

    def _capture(self) -> Iterator[tuple[Frame, Motion]]:
        for frame in self._reader:
            yield frame, self.painting.analyse(frame.planes)

    def _assemble(self, *, partial: bool) -> None:
        assemble(self._segments, self._reader, self._destination.draft, self._kind, partial=partial)
