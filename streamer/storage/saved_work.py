"""The record of a job: what was asked for, and the plan by which it is being done."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from engines.files import read_sealed, write_sealed

FORMAT_VERSION = 1
NOT_GIVEN = "not given"
LONGEST_SHOWN = 40  # characters of a value, in a message

Asked = Mapping[str, str]  # all that decides the result, by the name that a user knows it by


def digest(value: object) -> str:
    """The SHA-256 of its `repr`, in hexadecimal."""
    return hashlib.sha256(repr(value).encode()).hexdigest()


def stamp(files: Iterable[Path]) -> str:
    """It changes when any of them does."""
    return digest([(found.st_size, found.st_mtime_ns) for found in map(Path.stat, files)])


@dataclass(frozen=True)
class Record:
    """It is kept beside saved work, so that only the same job goes on with it."""

    asked: Asked
    plan: dict[str, Any] = field(default_factory=dict)  # what the machine chose, as JSON values
    format_version: int = FORMAT_VERSION

    @classmethod
    def read(cls, path: Path) -> "Record | None":
        """None if it is missing, damaged or of another version."""
        stored = json.loads(read_sealed(path) or "{}")
        return cls(**stored) if stored.get("format_version") == FORMAT_VERSION else None

    def write(self, path: Path) -> None:
        write_sealed(path, json.dumps(asdict(self), indent=1).encode())

    def differences(self, asked: Asked) -> str:
        """For a message, such as "--crf (was 18), the input". Empty if there are none."""
        olds = dict.fromkeys(asked, NOT_GIVEN) | dict(self.asked)  # an option may be newer than it
        changed = {name: old for name, old in olds.items() if asked.get(name) != old}
        return ", ".join(
            f"{name} (was {old})" if len(old) <= LONGEST_SHOWN else name
            for name, old in changed.items()
        )
