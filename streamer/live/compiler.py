"""Compiling engines in another process, since tracing would hold this one's GIL for seconds."""

import subprocess
import sys
from contextlib import suppress

import psutil

from engines.compile.selection import is_compiled
from engines.styles.file import SUFFIX, write_styles
from streamer.regions import EVERYTHING, PERSON, Region
from streamer.settings import Settings
from streamer.storage.scratch import scratch_folder

LOWEST_PRIORITY = getattr(psutil, "IDLE_PRIORITY_CLASS", 19)  # Windows's, or else a niceness


class Compiler:
    """Puts engines for frames of one size into the cache, one at a time."""

    def __init__(self, size: tuple[int, int], *, urgent: bool) -> None:
        """One that is not `urgent` takes only the time that nothing else wants."""
        self._size, self._urgent, self.closed = size, urgent, False
        self._process: subprocess.Popen[bytes] | None = None

    def __call__(self, settings: Settings) -> None:
        """Wait for it. A failure is left for whoever loads the engine to find."""
        if self.closed or is_compiled(settings.wanted((*self._size, "yuv420"))):
            return
        with scratch_folder() as folder:
            paths = [folder / f"{number}{SUFFIX}" for number in range(len(settings.styles))]
            for path, style in zip(paths, settings.styles, strict=True):
                write_styles(path, [style])
            options = {k: v for k, v in vars(settings.config).items() if k != "threads"}
            region = Region(PERSON) if settings.region == Region(EVERYTHING) else settings.region
            if region:
                options["only"] = region.file.resolve() if region.file else region.name
            if settings.background:
                options["background-style"] = paths[1]
            options["size"] = "{}x{}".format(*self._size)
            arguments = ["compile", str(paths[0]), *(f"--{k}={v}" for k, v in options.items())]
            command = [sys.executable, "-P", "-m", "streamer", *arguments]
            quiet = subprocess.DEVNULL
            self._process = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet)
            if not self._urgent:
                with suppress(psutil.Error):
                    psutil.Process(self._process.pid).nice(LOWEST_PRIORITY)
            self._process.wait()

    def close(self) -> None:
        """Give up any engine that is being built."""
        self.closed = True
        if self._process:
            self._process.terminate()
