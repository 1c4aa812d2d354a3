"""Telling a file that was cut short from one that is short. FFmpeg just stops at either end."""

from pathlib import Path

import av
from av.container import InputContainer

from engines.errors import StreamerError

SLACK_SECONDS = 0.25


class TruncatedError(StreamerError):
    pass


def check_index(container: InputContainer, path: Path) -> None:
    """An index at the front of a file gives a cut away before any work is done."""
    if "mov" not in container.format.name:
        return
    indexes = [stream.index_entries for stream in container.streams]
    promised = max((index[-1].pos + index[-1].size for index in indexes if len(index)), default=0)
    size = path.stat().st_size
    if promised > size:
        raise TruncatedError(f"{path} is cut short: it has {size} of {promised} bytes")


def check_end(
    container: InputContainer, film: av.VideoStream, end_seconds: float, path: Path
) -> None:
    """Compare where the packets ended with the length in the header, for formats that have one."""
    if container.format.name == "avi":
        promised = float(film.frames * (film.time_base or 0))
    elif container.format.name in ("matroska,webm", "flv"):
        promised = (container.duration or 0) / av.time_base
    else:
        return
    # The last frame's own length may not be stored.
    if end_seconds < promised - SLACK_SECONDS - 1 / (film.guessed_rate or 1):
        raise TruncatedError(
            f"{path} is cut short: it ends at {end_seconds:.1f} of {promised:.1f} s"
        )
