"""`streamer preview`: one frame in many styles."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PIL import Image

from engines.compile.selection import without_compiling
from engines.errors import UsageError
from engines.styles.catalogue import built_in_styles
from engines.styles.own import own_styles
from streamer.failures import explained
from streamer.jobs.frame import picture_of
from streamer.jobs.still import is_one_picture
from streamer.media.frames import Frame, VideoShape
from streamer.media.reading.videos import open_still, open_video, timebase_finder
from streamer.media.stills import STILL_FORMATS, format_for, write_still
from streamer.mixing import Mix, as_cues, make_mix, open_session, styles_of
from streamer.sizes import FrameSize
from streamer.storage.destination import Destination
from streamer.storage.inputs import Inputs
from streamer.times import ROUNDING_SECONDS, parse_time
from streamer.tools.sheets import TILE_SIDE, contact_sheet


def _frame_at(source: Path, at: str) -> tuple[Frame, VideoShape]:
    seconds = parse_time(at, "--at", timebase_finder(source))
    opening = open_still if is_one_picture(source) else open_video
    with (
        explained(f"cannot read {source}"),
        opening(source, FrameSize(TILE_SIDE, TILE_SIDE)) as video,
    ):
        frame = next(video.read((seconds + ROUNDING_SECONDS) / float(video.shape.time_base)), None)
    if frame is None:
        raise UsageError(f"{source} has no frame at {at}")
    return frame, video.shape


def _tiles(mixes: Sequence[Mix], frame: Frame, shape: VideoShape) -> Iterator[Image.Image]:
    """Styles that follow each other share a session, if they share a network."""
    sides, session, key = (shape.width, shape.height, shape.pixels), None, None
    for mix in mixes:
        settings, cues = mix[0][0], as_cues(mix)
        if session is None or cues or key != settings.session_key:
            config = without_compiling(settings.config, styles_of(settings, cues), len(mixes))
            key = None if cues else settings.session_key
            session = open_session(
                replace(settings, config=config), sides, shape.colours.coding, cues=cues
            )
        session.settings = settings
        session.restart()
        analysis = session.analyse(frame.planes, float(frame.pts * shape.time_base))
        yield picture_of(replace(frame, planes=session.stylize(analysis)), shape)


def write_preview(
    source: Path,
    sheet: Path,
    at: str,
    names: Sequence[str],
    options: Mapping[str, Any],
    overwrite: bool,
) -> None:
    """With no `names`, in all the built-in styles and the user's own."""
    names = names or [*dict.fromkeys([*built_in_styles(), *own_styles()])]
    mixes, still_format = (
        [make_mix(name, options) for name in names],
        format_for(sheet, STILL_FORMATS, "a sheet"),
    )
    files = (file for mix in mixes for settings, _ in mix for file in settings.files)
    destination = Destination(sheet, Inputs(source, *files), overwrite)
    frame, shape = _frame_at(source, at)
    tiles = [("the source", picture_of(frame, shape))]
    tiles += zip((Path(name).name for name in names), _tiles(mixes, frame, shape), strict=True)
    destination.save(partial(write_still, contact_sheet(tiles), still_format=still_format))
