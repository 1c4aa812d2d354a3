"""`stylize`, for a video, a still, a folder or a pipe."""

import os
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from engines.errors import UsageError
from engines.styles.catalogue import DEFAULT_STYLE
from engines.styles.file import Style
from streamer.cues import read_cues
from streamer.exemplars.keys import Keyframes, find_keys
from streamer.failures import explained
from streamer.jobs.cluster import check_request
from streamer.jobs.folder import paint_folder, usual_name
from streamer.jobs.frame import paint_frame
from streamer.jobs.piping import PIPE, piped, spooled
from streamer.jobs.request import Progress, Request
from streamer.jobs.still import is_one_picture, paint_still
from streamer.jobs.stream import paint_stream, pipe_codec
from streamer.jobs.video import paint_video
from streamer.mattes import as_matte
from streamer.media.containers import CONTAINERS, pipe_format_named
from streamer.media.numbering import Numbering
from streamer.media.pipes import InputPipe
from streamer.media.reading.piped import streaming_format
from streamer.media.reading.videos import timebase_finder
from streamer.media.stills import STILL_FORMATS, drops_alpha
from streamer.media.writing.encoders import DEFAULT_CRF, MAX_CRF, codec_named
from streamer.mixing import Cue, as_cues, make_mix
from streamer.reports import Report
from streamer.settings import Options, Settings
from streamer.sizes import parse_size
from streamer.storage.inputs import Inputs
from streamer.times import parse_duration, parse_rate, parse_time

STDIN = 0
NUMBERED = "%06d.png"  # the frames of a video that is sent to a folder


def _check_matte(settings: Settings, cues: Sequence[Cue], alpha: bool, matte: bool) -> None:
    if alpha and matte:
        raise UsageError("give either --alpha or --matte")
    regions = {settings.region, *(own.region for cue in cues for own, _ in cue.mix)}
    if settings.region is None or settings.background or len(regions) > 1:
        wanted = "--only, with no background style and no other region in the cues"
        raise UsageError(f"{'--alpha' if alpha else '--matte'} needs {wanted}")


def stylize(
    source: str | Path,
    output: str | Path,
    style: str | Path | Style = DEFAULT_STYLE,
    *,
    keyframes: Keyframes | None = None,
    cues: str | Path | None = None,
    alpha: bool = False,
    matte: bool = False,
    size: str | None = None,
    start: str | float = 0,
    duration: str | float | None = None,
    fps: str | float | None = None,
    codec: str | None = None,
    format: str | None = None,
    crf: int = DEFAULT_CRF,
    keep_location: bool = False,
    jobs: int = 0,
    cluster: str | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> Report:
    """Paint the video, picture or folder `source` into `output`, whose extension is the format.

    For the output "-", which is stdout, `format` names it.
    """
    started = time.perf_counter()
    if not 0 <= crf <= MAX_CRF:
        raise UsageError(f"crf must be from 0 to {MAX_CRF}, not {crf}")
    source_text, rate = os.fspath(source), None if fps is None else parse_rate(fps)
    read = STDIN if source_text == PIPE else Path(source_text).expanduser()
    is_file = isinstance(read, Path) and (os.path.isfile(read) or not os.path.exists(read))  # noqa: PTH110, PTH113 (they never raise)
    timebase = timebase_finder(Path(source_text).expanduser(), rate) if is_file else None
    mix, keys = make_mix(style, options), find_keys(keyframes or {}, timebase)
    settings, cue_file = mix[0][0], None if cues is None else Path(cues).expanduser()
    changes = read_cues(cue_file, mix, timebase) if cue_file else as_cues(mix)
    if alpha or matte:
        _check_matte(settings, changes, alpha, matte)
        settings = as_matte(settings) if matte else replace(settings, as_alpha=True)
        changes = () if matte else changes
    if keys and (settings.region or changes):
        others = "a region, cues or a blend across networks"
        raise UsageError(f"a keyframe paints the whole frame, so it cannot go with {others}")
    cued_files = {file for cue in changes for own, _ in cue.mix for file in own.files}
    request = Request(
        settings,
        None if size is None else parse_size(size),
        parse_time(start, "start", timebase),
        None if duration is None else parse_duration(duration, timebase),
        rate,
        None if codec is None else codec_named(codec),
        crf,
        keep_location,
        max(jobs, 0),
        overwrite,
        progress,
        Inputs(read, cue_file, *settings.files, *cued_files, *(key.path for key in keys)),
        keys,
        changes,
        cluster,
        None if format is None else pipe_format_named(format),
    )
    report = _paint(source_text, os.fspath(output), request)
    return replace(report, seconds=time.perf_counter() - started)


def _open_pipe(source_text: str, stack: ExitStack) -> InputPipe | None:
    """None if the source is no pipe."""
    if source_text == PIPE:
        return stack.enter_context(closing(InputPipe(sys.stdin.buffer, "the pipe")))
    if not (path := Path(source_text).expanduser()).is_fifo():
        return None
    file = stack.enter_context(path.open("rb"))
    return stack.enter_context(closing(InputPipe(file, str(path))))


def _paint(source_text: str, output_text: str, request: Request) -> Report:
    source, output = Path(source_text).expanduser(), Path(output_text).expanduser()
    if (source_text == PIPE and sys.stdin.isatty()) or (
        output_text == PIPE and sys.stdout.isatty()
    ):
        raise UsageError(f"{PIPE} is for a pipe, and this is a terminal")
    if output_text == PIPE:
        pipe_codec(request)  # to refuse a bad pair before any input is waited for
        if request.cluster:
            raise UsageError(f"a cluster paints parts out of order, so it cannot write to {PIPE}")
    elif request.pipe_format:
        raise UsageError(f"format is for the output {PIPE}: a file's extension is its format")
    check_request(request)
    with ExitStack() as stack:
        with explained(f"cannot read {source}"):
            if pipe := _open_pipe(source_text, stack):
                # Saved work is known by all of its input, and keyframes take two passes.
                if output_text == PIPE and not request.keys and streaming_format(pipe):
                    return paint_stream(pipe, request)
                source = stack.enter_context(spooled(pipe))
            is_folder = source.is_dir()
        still = not is_folder and is_one_picture(source)
        if request.keys and (is_folder or still):
            raise UsageError(f"keyframes are for one video, and {source} is not one")
        if is_folder:
            if output_text == PIPE or (output.suffix.lower() in CONTAINERS and not output.is_dir()):
                numbered = f"name numbered frames as {source / '%04d.png'}"
                raise UsageError(
                    f"{source} is a folder, so the output must be one too; or {numbered}"
                )
            return paint_folder(source, output, request)
        is_picture = output.suffix.lower() in STILL_FORMATS and not Numbering.of(output)
        is_picture &= not output_text.endswith(("/", os.sep))
        if request.cluster is not None and (still or is_picture):
            raise UsageError("a cluster is for a video or a folder, and not for one picture")
        if request.settings.as_alpha and drops_alpha(output):
            raise UsageError(f"{output} can have no alpha: end the name in .png")
        paint = paint_still if still else paint_frame if is_picture else paint_video
        if output_text == PIPE and not still:
            return paint_stream(source, request)
        if output_text == PIPE:
            if request.pipe_format:
                raise UsageError("format is for video: a picture goes into a pipe as PNG")
            return piped(lambda draft: paint_still(source, draft, request), ".png")
        if output_text.endswith(("/", os.sep)):
            with explained(f"cannot write {output}"):
                output.mkdir(parents=True, exist_ok=True)
            output /= usual_name(source, still, request).name if still else NUMBERED
        return paint(source, output, request)
