"""The styles and regions that a session offers, with the style images dropped on its page."""

import base64
import threading
from collections.abc import Iterator, Mapping
from dataclasses import replace
from io import BytesIO
from pathlib import Path, PurePath
from typing import Any

from PIL import ImageOps

from engines.pictures.reading import read_opaque
from engines.styles.catalogue import read_painting_style
from engines.styles.file import Style
from engines.styles.learned import CLOTHES, learned_path
from streamer.regions import BACKGROUND, PERSON, Region

THUMBNAIL_FOLDER = Path(__file__).with_name("web") / "page" / "thumbnails"
THUMBNAIL_SIDE = 160
MAX_PAINTINGS, MAX_NAME = 12, 40


def _thumbnail(picture: bytes) -> str:
    small = ImageOps.fit(read_opaque(BytesIO(picture), THUMBNAIL_SIDE), (THUMBNAIL_SIDE,) * 2)
    small.save(jpeg := BytesIO(), "jpeg")
    return "data:image/jpeg;base64," + base64.b64encode(jpeg.getvalue()).decode()


class Menu(Mapping[str, Style]):
    """Style images are kept in memory only, and the oldest make way."""

    def __init__(self, styles: Mapping[str, Style], given: Region | None = None) -> None:
        clothes = Region(CLOTHES) if learned_path(CLOTHES).is_file() else None
        regions = [Region(PERSON), Region(BACKGROUND), *filter(None, [clothes, given])]
        self.regions = {region.name: region for region in regions}
        self._fixed, self._lock = dict(styles), threading.Lock()
        self._styles = dict(styles)
        pictured = {path.stem for path in THUMBNAIL_FOLDER.glob("*.jpg")} & set(styles)
        self._thumbnails = {name: f"thumbnails/{name}.jpg" for name in pictured}
        self.version = 0

    @property
    def files(self) -> list[Path]:
        """Those that the styles and the masks are read from."""
        masks = (region.file for region in self.regions.values() if region.file)
        return [*(file for style in self._fixed.values() for file in style.files), *masks]

    def __getitem__(self, name: str) -> Style:
        return self._styles[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._styles)

    def __len__(self) -> int:
        return len(self._styles)

    def add_painting(self, file_name: str, picture: bytes, learnt: Style | None = None) -> str:
        """Return the name that it is offered under. `learnt` is its style, if it has one yet."""
        name = PurePath(file_name).stem.strip()[:MAX_NAME] or "painting"
        name = f"{name} (yours)" if name in self._fixed else name
        style = (
            replace(learnt, name=name) if learnt else read_painting_style(BytesIO(picture), name)
        )
        thumbnail = _thumbnail(picture)
        with self._lock:
            others = [item for item in self._styles.items() if item[0] not in (*self._fixed, name)]
            # Replaced whole, so that no reader sees it change.
            self._styles = self._fixed | dict(others[1 - MAX_PAINTINGS :]) | {name: style}
            thumbnails = self._thumbnails | {name: thumbnail}
            self._thumbnails = {key: url for key, url in thumbnails.items() if key in self._styles}
            self.version += 1
        return name

    def described(self) -> list[dict[str, Any]]:
        return [
            {
                "name": name,
                "family": style.family,
                "credit": style.credit,
                "network": style.network.weights_digest[:8],
                "thumbnail": self._thumbnails.get(name),
            }
            for name, style in self._styles.items()
        ]
