"""Our own files: written whole or not at all, and read only in formats we know."""

import os
import tempfile
from pathlib import Path

from engines.errors import UsageError


def check_format_version(path: Path, metadata: dict[str, str], newest_known: int) -> None:
    if int(metadata["format_version"]) > newest_known:
        raise UsageError(f"{path} was made by a newer style-streamer: upgrade to use it")


def write_whole(path: Path, content: bytes) -> None:
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".streamer-") as folder:
        draft = Path(folder, "draft")
        draft.write_bytes(content)
        publish(draft, path)


def publish(draft: Path, path: Path) -> None:
    """Give a finished file its name, once it is safely on the disk."""
    with draft.open("r+b") as file:
        os.fsync(file)
    draft.replace(path)
