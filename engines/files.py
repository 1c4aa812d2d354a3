"""Writing a file so that it is either whole or untouched."""

import os
import tempfile
from pathlib import Path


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
