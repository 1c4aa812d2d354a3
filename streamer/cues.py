"""Cue files: CSV, with a row for each change of the style, its strength or its region."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from decimal import Decimal
from difflib import get_close_matches
from functools import cache
from pathlib import Path

from engines.errors import StreamerError, UsageError
from engines.styles.catalogue import existing_file, find_mix
from streamer.failures import explained
from streamer.mixing import Cue, Mix
from streamer.regions import find_region
from streamer.times import Timebase, parse_time

TIME, STYLE, STRENGTH, REGION, CHANGE = COLUMNS = "time", "style", "strength", "region", "change"
WHOLE_FRAME = "all"
CUT, RAMP = "cut", "ramp"
DELIMITERS = ",;\t"
MAX_BYTES = 2**20
# Only a file with semicolons is surely from a land of decimal commas.
THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")

Row = dict[str, str]


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    return ((number, [cell.strip() for cell in row]) for number, row in enumerate(rows, 1))


def _checked_header(names: list[str]) -> list[str]:
    """Other columns are the user's own notes, unless they look like a slip."""
    for name in names:
        if name in COLUMNS and names.count(name) > 1:
            raise UsageError(f"there are two columns called {name}")
        if name not in COLUMNS and (
            meant := get_close_matches(name, set(COLUMNS) - set(names), 1, 0.75)
        ):
            raise UsageError(f"the column '{name}' should be called {meant[0]}")
    return names


def _table(text: str) -> Iterator[tuple[int, Row]]:
    """The rows under the header, numbered as a spreadsheet shows them."""
    for delimiter in DELIMITERS:
        for _, cells in (rows := _rows(text, delimiter)):
            names = [cell.lower() for cell in cells]
            if TIME in names and any(name not in ("", TIME) for name in names):
                _checked_header(names)
                for number, cells in rows:
                    if any(cells[len(names) :]):
                        raise UsageError(
                            f"row {number} has too many cells: quote any that holds a '{delimiter}'"
                        )
                    row = {k: v for k, v in zip(names, cells, strict=False) if k in COLUMNS and v}
                    if delimiter != ";" and THOUSANDS.fullmatch(time := row.get(TIME, "")):
                        either = f"{time.replace(',', '')} or {time.replace(',', '.')}"
                        raise UsageError(
                            f"row {number}: {time} could be {either}: write one of those"
                        )
                    if row and row.get(TIME, "").lower() != TIME:
                        yield number, row
                return
    raise UsageError(f"it needs a header row, such as {','.join(COLUMNS)}")


def _number(text: str) -> str:
    """In plain digits, where a spreadsheet wrote a decimal comma or an exponent."""
    text = re.sub(r"^(\d*),(\d+)", r"\1.\2", text)
    return f"{Decimal(text):f}" if re.fullmatch(r"\d+\.?\d*[eE][+-]?\d\d?", text) else text


def _strength(text: str) -> float:
    if not (match := re.fullmatch(r"(\d+\.?\d*|\.\d+)\s*(%?)", _number(text))):
        raise UsageError(f"strength must be like 0.8 or 80%, not '{text}'")
    return float(match[1]) / (100 if match[2] else 1)


class _Reader:
    def __init__(self, folder: Path, timebase: Callable[[], Timebase] | None) -> None:
        self._folder, self._timebase, self._find_mix = folder, timebase, cache(find_mix)

    def _beside(self, name: str) -> str:
        """A file's name is looked for beside the cue file first."""
        return str(existing_file(str(self._folder / name)) or name)

    def cue(self, row: Row, last: Mix) -> Cue:
        """What a row leaves blank stays as it was."""
        if TIME not in row:
            raise UsageError("it has no time")
        if (change := row.get(CHANGE, CUT).lower()) not in (CUT, RAMP):
            raise UsageError(f"change must be {CUT} or {RAMP}, not '{row[CHANGE]}'")
        settings, styles = last[0][0], [(own.style, share) for own, share in last]
        if STYLE in row:
            styles = self._find_mix(self._beside(row[STYLE]))
        if STRENGTH in row:
            controls = replace(settings.controls, strength=_strength(row[STRENGTH]))
            settings = replace(settings, controls=controls)
        if REGION in row:
            only = None if row[REGION].lower() == WHOLE_FRAME else self._beside(row[REGION])
            if only is None and settings.background:
                raise UsageError("a background style needs a region")
            region = find_region(only, two_styles=settings.background is not None)
            settings = replace(settings, region=region)
        mix = tuple((replace(settings, style=style), share) for style, share in styles)
        return Cue(parse_time(_number(row[TIME]), TIME, self._timebase), mix, change == RAMP)


def read_cues(path: Path, first: Mix, timebase: Callable[[], Timebase] | None) -> tuple[Cue, ...]:
    """In order, from time 0. `first` holds until the first row."""
    reader, cues = _Reader(path.parent, timebase), list[Cue]()
    with explained(f"cannot read {path}"), path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    try:
        if len(content) > MAX_BYTES:
            raise UsageError("a cue file can be at most 1 MiB")
        for number, row in _table(content.decode("utf-8-sig")):
            try:
                cue = reader.cue(row, cues[-1].mix if cues else first)
                if cues and cue.seconds <= cues[-1].seconds:
                    raise UsageError(f"{row[TIME]} is not later than the row before")
            except StreamerError as error:
                raise UsageError(f"row {number}: {error}") from error
            cues.append(cue)
        if not cues:
            raise UsageError("it has no rows under its header")
    except (UnicodeDecodeError, csv.Error) as error:
        raise UsageError(f"{path} is not CSV in UTF-8: save it as “CSV UTF-8”") from error
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from error
    return tuple(cues if cues[0].seconds == 0 else [Cue(0, first), *cues])
