"""What a file says about itself: its title, its chapters, its timecode and where it was made."""

import math
import re
from fractions import Fraction
from typing import Any

from av.container import InputContainer

from streamer.media.writing.places import names_a_place

# By name, because any other may give away a place or a device.
KEPT_TAGS = (
    "title",
    "artist",
    "album",
    "genre",
    "description",
    "copyright",
    "date",
    "creation_time",
)
LOCATION_TAGS = ("location", "com.apple.quicktime.location.iso6709")


def kept_tags(source: InputContainer, keep_location: bool) -> dict[str, str]:
    """The source's tags that the output keeps. Those that name a place need `keep_location`."""
    tags = {key.lower(): value for key, value in source.metadata.items()}
    places = [tags[key] for key in LOCATION_TAGS if key in tags and keep_location]
    kept = {
        k: v for k, v in tags.items() if k in KEPT_TAGS and (keep_location or not names_a_place(v))
    }
    return kept | dict(zip(LOCATION_TAGS[:1], places, strict=False))


def kept_chapters(source: InputContainer, zero: Fraction, until: float) -> list[Any]:
    """Those that show between two of the source's times, from the first of which they count."""
    kept = []
    for chapter in source.chapters():
        tick = chapter["time_base"] or Fraction(1, 1000)
        start, end = (
            max(time - round(zero / tick), 0) for time in (chapter["start"], chapter["end"])
        )
        last = math.inf if until == math.inf else round((until - zero) / tick)
        if start < last and (end > 0 or chapter["start"] * tick >= zero):
            kept.append({**chapter, "start": start, "end": min(end, last)})
    return kept


def later_timecode(timecode: str, frames: int, rate: Fraction) -> str | None:
    """A semicolon marks drop-frame counting, which skips numbers in nine minutes of ten."""
    if not (match := re.fullmatch(r"(\d+):(\d+):(\d+)([:;.])(\d+)", timecode)):
        return None
    hours, minutes, seconds, frame = (int(match[number]) for number in (1, 2, 3, 5))
    fps, minutes = max(round(rate), 1), 60 * hours + minutes
    skipped = 0 if match[4] == ":" else fps // 15
    count = (60 * minutes + seconds) * fps + frame - skipped * (minutes - minutes // 10) + frames
    tens, rest = divmod(count, 600 * fps - 9 * skipped)
    count += skipped * (9 * tens + max((rest - skipped) // (60 * fps - skipped), 0))
    seconds, frame = divmod(count, fps)
    return (
        f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{match[4]}{frame:02}"
    )


def timecode_of(source: InputContainer) -> str:
    """The starting timecode, from the container or any stream; or an empty string."""
    tables = [source.metadata, *(stream.metadata for stream in source.streams)]
    return next((v for table in tables for k, v in table.items() if k.lower() == "timecode"), "")
