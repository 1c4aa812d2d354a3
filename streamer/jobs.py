"""`stylize`: painting a video or a still from one file into another."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, closing
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL import Image

from engines.analysis import Motion
from engines.errors import UsageError
from engines.layout import Layout
from engines.pictures import read_picture
from engines.ports import DEFAULT_SMOOTHING, Controls
from engines.runtimes import Engine
from engines.selection import AUTO, REFERENCE
from engines.style import DEFAULT_STYLE, find_style
from streamer.destination import Destination
from streamer.failures import explained
from streamer.media.assembly import assemble
from streamer.media.containers import CONTAINERS, open_input
from streamer.media.frames import Frame
from streamer.media.reader import VideoReader
from streamer.media.segments import DEFAULT_CRF, MAX_CRF, SegmentWriter
from streamer.media.stills import STILL_FORMATS, is_still, write_still
from streamer.painting import Painting, Settings, start_rgb_painting
from streamer.pipeline import run_pipeline
from streamer.reports import Interrupted, Report

log = logging.getLogger(__name__)

Format = TypeVar("Format")
Progress = Callable[[int, int | None], None]  # frames done, and the estimated total


def stylize(
    source: str | Path,
    output: str | Path,
    style: str | Path = DEFAULT_STYLE,
    *,
    strength: float = 1.0,
    smoothing: float = DEFAULT_SMOOTHING,
    keep_colors: bool = False,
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
    settings = Settings(find_style(style), controls, engine, precision)
    if not 0 <= crf <= MAX_CRF:
        raise UsageError(f"crf must be from 0 to {MAX_CRF}, not {crf}")
    with _reading(source):
        if source.exists() and not source.is_file():
            raise UsageError(f"cannot read {source}: it is a folder, pipe or device, not a file")
        still = is_still(source)
    with explained(f"cannot write {output}"):
        destination = Destination(output, source, overwrite)
    with destination.claimed():
        if still:
            frames, used = 1, _paint_still(source, destination, settings)
        else:
            with _reading(source), open_input(source) as container:
                job = _VideoJob(VideoReader(container, source), destination, settings, crf)
                frames, used = job.run(progress), job.painting.engine
    return Report(output, frames, time.perf_counter() - started, used.name, used.precision)


def _reading(source: Path) -> AbstractContextManager[None]:
    return explained(f"cannot read {source}")


def _format_for(output: Path, formats: Mapping[str, Format], kind: str) -> Format:
    if (chosen := formats.get(output.suffix.lower())) is None:
        raise UsageError(f"cannot write {kind} as {output}: end the name in {', '.join(formats)}")
    return chosen


def _paint_still(source: Path, destination: Destination, settings: Settings) -> Engine:
    still_format = _format_for(destination.path, STILL_FORMATS, "a picture")
    with _reading(source):
        picture = read_picture(source)
    if settings.engine == settings.precision == AUTO:
        # For one frame, compiling for its size takes longer than painting it.
        settings = replace(settings, engine=REFERENCE)
    painting = start_rgb_painting(settings, *picture.size)
    planes = [np.asarray(picture.convert("RGB"))]
    painted = Image.fromarray(painting.paint(planes, painting.analyse(planes))[0])
    if picture.mode == "RGBA":
        painted.putalpha(picture.getchannel("A"))
    with destination.writing():
        write_still(painted, destination.draft, still_format)
        destination.publish()
    return painting.engine


class _VideoJob:
    def __init__(
        self, reader: VideoReader, destination: Destination, settings: Settings, crf: int
    ) -> None:
        self._reader, self._destination, shape = reader, destination, reader.shape
        self._kind = _format_for(destination.path, CONTAINERS, "a video")
        layout = Layout(shape.width, shape.height, "yuv420")
        self.painting = Painting(settings, layout, shape.colours.coding)
        self._segments = SegmentWriter(destination.folder, shape, crf)
        if self._segments.size != (shape.width, shape.height):
            log.warning("padded to %dx%d, because H.264 needs even sides", *self._segments.size)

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
                run_pipeline(self._capture(), self._paint, encode)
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

    def _paint(self, captured: tuple[Frame, Motion]) -> Frame:
        frame, motion = captured
        return replace(frame, planes=self.painting.paint(frame.planes, motion))

    def _assemble(self, *, partial: bool) -> None:
        assemble(self._segments, self._reader, self._destination.draft, self._kind, partial=partial)
