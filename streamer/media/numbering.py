"""Names with a place for a frame's number, such as frames/%04d.png."""

import re
from dataclasses import dataclass
from pathlib import Path

from engines.pictures.reading import picture_suffixes


@dataclass(frozen=True)
class Numbering:
    """Such a name in parts: the text before the number, its digits, and the text after."""

    folder: Path
    before: str
    digits: int
    after: str

    @classmethod
    def of(cls, path: Path) -> "Numbering | None":
        match = re.fullmatch(r"(.*)%(\d{0,2})d(.*)", path.name)
        if not match or path.suffix.lower() not in picture_suffixes() - {".gif"}:
            return None
        return cls(path.parent, match[1], int(match[2] or 0), match[3])

    def name(self, number: int) -> str:
        return f"{self.before}{number:0{self.digits}}{self.after}"

    def _found(self) -> list[tuple[int, Path]]:
        pattern = re.compile(
            rf"{re.escape(self.before)}(\d+){re.escape(self.after)}", re.IGNORECASE
        )
        files = self.folder.iterdir() if self.folder.is_dir() else ()
        found = [(int(m[1]), path) for path in files if (m := pattern.fullmatch(path.name))]
        return sorted(found)

    def existing(self) -> list[Path]:
        return [path for _, path in self._found()]

    def by_number(self) -> dict[int, Path]:
        """In order. Numbers may start anywhere, have gaps, and be padded in any way."""
        frames: dict[int, Path] = {}
        for number, path in self._found():
            if number not in frames or path.name == self.name(number):
                frames[number] = path
        return frames
