"""The one guard of every command: nothing that a run reads is written over."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from engines.errors import UsageError
from engines.pictures.reading import pictures_in
from streamer.failures import explained
from streamer.media.numbering import Numbering

PLAYLIST_STARTS = b"#EXTM3U", b"ffconcat"
PLAYLIST_ENTRY = rb"""(?m)URI="(.+?)"|^file\s+'?(.+?)'?\s*$|^([^#\s].*?)\s*$"""


def _listed_in(path: Path) -> Iterator[Path]:
    with path.open("rb") as file:
        if file.read(8).startswith(PLAYLIST_STARTS):
            for groups in re.findall(PLAYLIST_ENTRY, file.read()):
                yield path.parent / os.fsdecode(b"".join(groups))


def _files_of(place: Path | int) -> Iterator[Path | int]:
    yield place
    if isinstance(place, Path):
        with suppress(OSError):  # whatever reads it will say so
            if place.is_dir():
                yield from pictures_in(place)
            elif place.is_file():
                yield from _listed_in(place)
            elif numbering := Numbering.of(place):
                yield from numbering.existing()


def _identity(file: Path | int) -> tuple[int, int] | None:
    """The same for every name and link of a file."""
    try:
        found = os.stat(file)  # noqa: PTH116 (it takes a descriptor too)
    except (OSError, ValueError):
        return None
    return found.st_dev, found.st_ino


class Inputs:
    """Files, descriptors, folders of pictures, playlists and numbered frames that a run reads."""

    def __init__(self, *places: Path | int | None) -> None:
        self.places = [place for place in places if place is not None]

    @cached_property
    def _identities(self) -> set[tuple[int, int] | None]:
        return {_identity(file) for place in self.places for file in _files_of(place)}

    def protect(self, output: Path) -> None:
        if (identity := _identity(output)) and identity in self._identities:
            raise UsageError(f"{output} is the input, which is never overwritten")

    def check_output(self, output: Path, overwrite: bool) -> None:
        """Refuse an input, whatever `overwrite` says, and any other file without it."""
        self.protect(output)
        with explained(f"cannot write {output}"):
            if output.exists() and not output.is_file():
                raise UsageError(f"cannot write {output}: it is a folder or a device, not a file")
            if output.exists() and not overwrite:
                raise UsageError(
                    f"{output} exists: pass -y (in Python, overwrite=True) to replace it"
                )
