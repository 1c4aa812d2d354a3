"""The networks that users train for themselves, because no weights of theirs may ship."""

import os
from functools import lru_cache
from pathlib import Path

from engines.errors import UsageError
from engines.styles.file import SUFFIX, Style, read_styles

CLOTHES, GARMENT_VAE, SPADE = "clothes", "garment-vae", "spade"
LESSONS = {
    CLOTHES: "garments FOLDER",
    GARMENT_VAE: "garments FOLDER --paintings FOLDER",
    SPADE: "doodles FOLDER",
}


def models_folder() -> Path:
    """`STREAMER_MODELS`, or else the user's data folder."""
    from platformdirs import user_data_path

    folder = os.environ.get("STREAMER_MODELS") or user_data_path("style-streamer", False)
    return Path(folder).expanduser()


def learned_path(name: str) -> Path:
    """Its style file."""
    return models_folder() / (name + SUFFIX)


@lru_cache(len(LESSONS))
def _read(path: Path, changed_at: int) -> Style:
    return read_styles(path)[0]


def learned_style(name: str) -> Style:
    """The network of this name. If it has not been trained, the error says how to."""
    if not (path := learned_path(name)).is_file():
        raise UsageError(
            f"the {name} network has no weights yet: run streamer learn {LESSONS[name]}"
        )
    return _read(path, path.stat().st_mtime_ns)
