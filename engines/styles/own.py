"""The folder of the user's own styles: a picture or a style file for each, named by its file."""

import re
from pathlib import Path
from urllib.parse import unquote

from engines.pictures.reading import PREVIEW_SUFFIX, picture_suffixes
from engines.styles.file import SUFFIX
from engines.styles.learned import models_folder

UNFIT_FOR_A_FILE = re.compile(r'[\x00-\x1f<>:"/\\|?*%]|^\.')


def own_folder() -> Path:
    """It need not exist yet."""
    return models_folder() / "styles"


def own_path(name: str, suffix: str) -> Path:
    """Where the style of this name is kept. Whatever the name, that is within the folder."""
    return own_folder() / (UNFIT_FOR_A_FILE.sub(lambda m: f"%{ord(m[0]):02X}", name) + suffix)


def own_styles() -> dict[str, Path]:
    """Their files by name, the oldest first."""
    files = [
        path
        for path in own_folder().glob("[!.]*")
        if path.suffix.lower() in (SUFFIX, *picture_suffixes())
        and not path.name.endswith(PREVIEW_SUFFIX)
        and path.is_file()
    ]
    return {unquote(p.stem): p for p in sorted(files, key=lambda p: (p.stat().st_mtime_ns, p))}
