"""`stylize`: painting a video, a still, a folder or a pipe."""

import logging
import mimetypes
import os
import shutil
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from itertools import starmap
from pathlib import Path
from typing import Any, BinaryIO

from engines.catalogue import DEFAULT_STYLE
from engines.errors import StreamerError, UsageError
from engines.pictures import files_in, picture_suffixes
from engines.ports import DEFAULT_SMOOTHING, Controls
from engines.selection import AUTO, Choice
from engines.style import Style
from streamer.failures import explained
from streamer.media.containers import CONTAINERS
from streamer.media.encoders import DEFAULT_CRF, MAX_CRF, codec_named
from streamer.media.numbering import Numbering
from streamer.media.stills import STILL_FORMATS, is_still
from streamer.painting import find_settings
from streamer.reports import Report
from streamer.request import Progress, Request
from streamer.sizes import parse_size
from streamer.still_job import Easel, paint_still, shown_size
from streamer.times import parse_duration, parse_rate, parse_time
from streamer.video_job import paint_video

log = logging.getLogger(__name__)

PIPE = "-"
NUMBERED = "%06d.png"  # the frames of a video that is sent to a folder
# Those that not every system's table of media types has.
FILM_SUFFIXES = {*CONTAINERS, ".ts", ".mts", ".m2ts", ".mxf", ".flv", ".wmv", ".vob", ".ogv", ".dv"}
FILM_SUFFIXES |= {".h264", ".264", ".h265", ".hevc", ".y4m", ".3gp"}


def stylize(
    source: str | Path,
    output: str | Path,
    style: str | Path | Style = DEFAULT_STYLE,
    *,
    strength: float = 1.0,
    smoothing: float = DEFAULT_SMOOTHING,
    keep_colors: bool = False,
    only: str | Path | None = None,
    background_style: str | Path | None = None,
    brush: float = 1.0,
    quality: str = AUTO,
    size: str | None = None,
    start: str | float = 0,
    duration: str | float | None = None,
    fps: str | float | None = None,
    engine: str = AUTO,
    precision: str = AUTO,
    codec: str | None = None,
    crf: int = DEFAULT_CRF,
    keep_location: bool = False,
    jobs: int = 0,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Report:
    """Paint the video, picture or folder `source` into `output`, whose extension is the format."""
    started = time.perf_counter()
    if not 0 <= crf <= MAX_CRF:
        raise UsageError(f"crf must be from 0 to {MAX_CRF}, not {crf}")
    controls, choice = (
        Controls(strength, smoothing, keep_colors),
        Choice(engine, precision, quality, brush),
    )
    request = Request(
        find_settings(style, controls, choice, only, background_style),
        None if size is None else parse_size(size),
        parse_time(start, "start"),
        None if duration is None else parse_duration(duration),
        None if fps is None else parse_rate(fps),
        None if codec is None else codec_named(codec),
        crf,
        keep_location,
        max(jobs, 0),
        overwrite,
        progress,
    )
    report = _paint(os.fspath(source), os.fspath(output), request)
    return replace(report, seconds=time.perf_counter() - started)


def _spooled(pipe: BinaryIO, stack: ExitStack) -> Path:
    """The sound is read after the picture, and an MP4's index may come last."""
    path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "the pipe")
    with explained(f"cannot keep the pipe's contents in {path.parent}"), path.open("wb") as copy:
        shutil.copyfileobj(pipe, copy)
    return path


def _paint(source_text: str, output_text: str, request: Request) -> Report:
    source, output = Path(source_text).expanduser(), Path(output_text).expanduser()
    if (source_text == PIPE and sys.stdin.isatty()) or (
        output_text == PIPE and sys.stdout.isatty()
    ):
        raise UsageError(f"{PIPE} is for a pipe, and this is a terminal")
    with ExitStack() as stack:
        with explained(f"cannot read {source}"):
            if source_text == PIPE:
                source = _spooled(sys.stdin.buffer, stack)
            elif source.is_fifo():
                source = _spooled(stack.enter_context(source.open("rb")), stack)
            is_folder = source.is_dir()
        if is_folder:
            if output_text == PIPE or (output.suffix.lower() in CONTAINERS and not output.is_dir()):
                numbered = f"name numbered frames as {source / '%04d.png'}"
                raise UsageError(
                    f"{source} is a folder, so the output must be one too; or {numbered}"
                )
            return _paint_folder(source, output, request)
        still = is_one_picture(source)
        if output_text == PIPE:
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            return _piped(source, Path(folder, "pipe.png" if still else "pipe.mkv"), still, request)
        if output_text.endswith(("/", os.sep)):
            with explained(f"cannot write {output}"):
                output.mkdir(parents=True, exist_ok=True)
            output /= _usual_name(source, still).name if still else NUMBERED
        return (paint_still if still else paint_video)(source, output, request)


def is_one_picture(source: Path) -> bool:
    with explained(f"cannot read {source}"):
        if source.exists() and not source.is_file():
            raise UsageError(f"cannot read {source}: it is a device, not a file")
        return (source.exists() or not Numbering.of(source)) and is_still(source)


def _piped(source: Path, draft: Path, still: bool, request: Request) -> Report:
    report = (paint_still if still else paint_video)(source, draft, request)
    with explained("cannot write to the pipe"), draft.open("rb") as result:
        shutil.copyfileobj(result, sys.stdout.buffer)
        sys.stdout.flush()
    return replace(report, output=Path(PIPE))


def _usual_name(source: Path, still: bool, codec: str | None = None) -> Path:
    """The same, if we can write that kind of file."""
    suffix = source.suffix.lower()
    if still:
        return (
            source
            if suffix in STILL_FORMATS
            else source.with_suffix(".png" if suffix == ".gif" else ".jpg")
        )
    kinds = [name for name, kind in CONTAINERS.items() if codec is None or codec in kind.codecs]
    return source if suffix in kinds else source.with_suffix(kinds[0])


def _is_media(path: Path) -> bool:
    kind = mimetypes.guess_type(path.name)[0] or ""
    return path.suffix.lower() in picture_suffixes() | FILM_SUFFIXES or kind.startswith("video/")


def _paint_folder(source: Path, output: Path, request: Request) -> Report:
    if output.resolve() == source.resolve():
        raise UsageError(f"{output} is the input, which is never overwritten")
    inner = source.resolve() in output.resolve().parents
    files = [p for p in files_in(source) if not (inner and output.resolve() in p.resolve().parents)]
    if not (media := [path for path in files if _is_media(path)]):
        raise UsageError(f"there is no video or picture in {source}")
    if len(media) < len(files):
        log.warning("files that are not video or pictures, left alone: %d", len(files) - len(media))
    stems = Counter(str(path.with_suffix("")).lower() for path in media)
    sizes = filter(None, map(shown_size, media))
    easel = Easel(request.settings, starmap(request.size.fit, sizes) if request.size else sizes)
    reports, failures, kept = [], [], 0
    for number, path in enumerate(media):
        try:
            name = _usual_name(path, still := is_one_picture(path), request.codec)
            if name != path and stems[str(path.with_suffix("")).lower()] > 1:
                name = path.with_name(path.name + name.suffix)  # a phone's IMG.HEIC beside IMG.JPG
            target = output / name.relative_to(source)
            if target.exists() and not request.overwrite:
                kept += 1
                continue
            with explained(f"cannot write {target}"):
                target.parent.mkdir(parents=True, exist_ok=True)
            quiet = replace(request, progress=None)
            reports.append(
                paint_still(path, target, quiet, easel)
                if still
                else paint_video(path, target, quiet)
            )
        except StreamerError as error:
            failures.append(str(error) if path.name in str(error) else f"{path}: {error}")
            log.warning("%s", failures[-1])
        if request.progress:
            request.progress(number + 1, len(media))
    if kept:
        log.warning("files that were painted before, and are kept without -y: %d", kept)
    last = reports[-1] if reports else Report(output, 0, 0, "", "", "")
    counted = ("frames", "damaged_frames", "resumed_frames")
    totals: dict[str, Any] = {
        name: sum(getattr(report, name) for report in reports) for name in counted
    }
    return replace(last, output=output, files=len(reports), failures=tuple(failures), **totals)
