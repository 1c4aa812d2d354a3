"""The output's name, which only a complete result takes, and the folder for work on the way."""

import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from engines.errors import StreamerError, UsageError
from engines.files import publish
from streamer.failures import explained


class Destination:
    def __init__(self, path: Path, source: Path, overwrite: bool) -> None:
        self.path, self._overwrite = path, overwrite
        self._real = path.resolve()  # so that a link is written through, not replaced
        # Beside the output: the system's temporary folder may be small, or on another disk.
        self.folder = self._real.with_name(f".{self._real.name}.streamer")
        self.draft = self.folder / "draft"
        if path.exists() and path.samefile(source):
            raise UsageError(f"{path} is the input, which is never overwritten")
        if path.exists() and not path.is_file():
            raise UsageError(f"cannot write {path}: it is a folder or a device, not a file")
        if path.exists() and not overwrite:
            raise UsageError(
                f"{self.path} exists: pass -y (in Python, overwrite=True) to replace it"
            )

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the work folder against other runs, and remove it afterwards."""
        if not self._real.parent.is_dir():
            raise StreamerError(f"cannot write {self.path}: there is no folder {self.path.parent}")
        with self.writing():
            self.folder.mkdir(0o700, exist_ok=True)
            try:
                held = FileLock(self.folder / "lock").acquire(blocking=False)
            except Timeout as error:
                raise StreamerError(f"another run is writing {self.path}") from error
        try:
            with held:
                yield
        finally:
            shutil.rmtree(self.folder, ignore_errors=True)

    def writing(self) -> AbstractContextManager[None]:
        return explained(f"cannot write {self.path}")

    def publish(self) -> None:
        if self._real.exists():
            if not self._overwrite:
                kept = self.publish_partial()
                raise StreamerError(f"{self.path} appeared meanwhile, so the result is in {kept}")
            shutil.copymode(self._real, self.draft)  # a private file stays private
        publish(self.draft, self._real)

    def publish_partial(self) -> Path:
        """Name the draft NAME.partial.EXT, or NAME.partial-2.EXT and so on if that is taken."""
        marks = (".partial" if number == 1 else f".partial-{number}" for number in count(1))
        names = (self._real.with_stem(self._real.stem + mark) for mark in marks)
        partial = next(name for name in names if not name.exists())
        publish(self.draft, partial)
        return partial
