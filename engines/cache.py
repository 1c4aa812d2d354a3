"""The engine cache: compiled engines, each with the result of its check."""

import hashlib
import json
import logging
import os
import zipfile
from dataclasses import dataclass
from functools import cache
from io import BytesIO
from pathlib import Path

from engines.files import write_whole

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Entry:
    built: bytes
    psnr_db: dict[str, float]  # against the reference, for each device that it was checked on


def cache_folder() -> Path:
    if chosen := os.environ.get("STREAMER_CACHE"):
        return Path(chosen)
    from platformdirs import user_cache_path  # late, so that the GPU check runs without it

    return user_cache_path("style-streamer", appauthor=False)


@cache
def _code_digest() -> str:
    """Any edit to this package may change the graph, so none can meet a stale engine."""
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def entry_path(*key: object, suffix: str = ".engine") -> Path:
    digest = hashlib.sha256(repr((_code_digest(), *key)).encode()).hexdigest()
    return cache_folder() / f"{digest[:32]}{suffix}"


def read_entry(path: Path) -> Entry | None:
    """None if it is missing or damaged; a zip file's checksums tell which are."""
    try:
        with zipfile.ZipFile(path) as archive:
            return Entry(archive.read("built"), json.loads(archive.read("check"))["psnr_db"])
    except (OSError, zipfile.BadZipFile, KeyError):
        return None


def write_entry(path: Path, entry: Entry) -> None:
    content = BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("built", entry.built)
        archive.writestr("check", json.dumps({"psnr_db": entry.psnr_db}))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, content.getvalue())
    except OSError as error:
        log.warning("cannot cache the engine in %s: %s", path.parent, error.strerror)
