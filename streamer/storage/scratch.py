"""Temporary folders that go when the process does, even if it is killed."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# Its input ends when the parent does, however that happens.
_JANITOR = "import sys; sys.stdin.read(); import shutil; shutil.rmtree(sys.argv[1], True)"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private folder in the system's temporary one."""
    folder = tempfile.mkdtemp()
    command = [sys.executable, "-I", "-S", "-c", _JANITOR, folder]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
    ):
        yield Path(folder)
