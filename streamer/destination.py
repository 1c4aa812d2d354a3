"""The output's name, which only a complete result takes, and the folder for work on the way."""

import hashlib
import logging
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from engines.errors import StreamerError, UsageError
from engines.files import publish, write_whole
from streamer.failures import explained
from streamer.media.numbering import Numbering

log = logging.getLogger(__name__)


def check_free(path: Path, overwrite: bool) -> None:
    with explained(f"cannot write {path}"):
        if path.exists() and not path.is_file():
            raise UsageError(f"cannot write {path}: it is a folder or a device, not a file")
        if path.exists() and not overwrite:
            raise UsageError(f"{path} exists: pass -y (in Python, overwrite=True) to replace it")


class Destination:
    def __init__(self, path: Path, sources: Sequence[Path], overwrite: bool) -> None:
        self.worth_keeping = False  # whether the work folder should outlast a failure
        self.abandoned = False  # whether it held another job's work
        self.path, self._overwrite = path, overwrite
        self._real = path.resolve()  # so that a link is written through, not replaced
        # Beside the output: the system's temporary folder may be small, or on another disk.
        self.folder = self._real.with_name(f".{self._real.name}.streamer")
        self.draft = self.folder / "draft"
        self._fingerprint = self.folder / "job"
        with self.writing():
            if path.exists() and any(s.exists() and path.samefile(s) for s in sources):
                raise UsageError(f"{path} is the input, which is never overwritten")
        check_free(path, overwrite)

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the work folder against other runs, and remove it once it is of no use."""
        if not self._real.parent.is_dir():
            raise StreamerError(f"cannot write {self.path}: there is no folder {self.path.parent}")
        with self.writing():
            self.folder.mkdir(0o700, exist_ok=True)
            try:
                held = FileLock(self.folder / "lock").acquire(blocking=False)
            except Timeout as error:
                raise StreamerError(f"another run is writing {self.path}") from error
        self.worth_keeping = self._fingerprint.exists()  # a mistyped command must not cost it
        try:
            with held:
                yield
            self.worth_keeping = False
        finally:
            if not self.worth_keeping:
                shutil.rmtree(self.folder, ignore_errors=True)

    def continues(self, job: object) -> bool:
        """Whether the work folder holds this job's earlier work. Any other is cleared away."""
        fingerprint = hashlib.sha256(repr(job).encode()).digest()
        with self.writing():
            if self._fingerprint.exists():
                if self._fingerprint.read_bytes() == fingerprint:
                    return True
                log.warning("starting afresh: the input or the settings of %s changed", self.path)
                self.abandoned, self.worth_keeping = True, False
            for entry in os.scandir(self.folder):
                if entry.is_file() and entry.name != "lock":
                    Path(entry).unlink()
            write_whole(self._fingerprint, fingerprint)
        return False

    def writing(self) -> AbstractContextManager[None]:
        return explained(f"cannot write {self.path}")

    def save(self, write: Callable[[Path], object]) -> None:
        """For a result that is ready, and has only to be written."""
        with self.claimed(), self.writing():
            write(self.draft)
            self.publish()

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


class NumberedDestination(Destination):
    """Pictures, which take their names together at the end. Their folder is made if need be."""

    def __init__(self, path: Path, sources: Sequence[Path], overwrite: bool) -> None:
        numbering = Numbering.of(path)
        assert numbering
        self._numbering, self._count = numbering, 0
        if any(source.resolve() == path.resolve() for source in sources):
            raise UsageError(f"{path} is the input, which is never overwritten")
        super().__init__(path, sources, overwrite)
        self._inputs = {
            file.resolve() for s in sources if (n := Numbering.of(s)) for file in n.existing()
        }
        self._check_names()
        with self.writing():
            path.parent.mkdir(parents=True, exist_ok=True)

    def _check_names(self) -> None:
        for file in self._numbering.existing():
            if file.resolve() in self._inputs:
                raise UsageError(f"{file} is the input, which is never overwritten")
            check_free(file, self._overwrite)

    def drafts(self) -> Iterator[Path]:
        for number in count(1):
            self._count = number
            yield self.folder / self._numbering.name(number)

    def publish(self) -> None:
        self._check_names()
        for name in map(self._numbering.name, range(1, self._count + 1)):
            publish(self.folder / name, self._numbering.folder / name)
        if stale := len(self._numbering.existing()) - self._count:
            log.warning("%d older frames named like %s are still there", stale, self.path)
