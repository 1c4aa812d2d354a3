"""The live stylize stage. It cross-fades styles, and never waits for an engine."""

import logging
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import replace
from pathlib import Path

from engines.encoding import prepare_encoder
from engines.ports import Controls
from engines.selection import is_compiled
from engines.style import Style, write_styles
from streamer.failures import cause_of
from streamer.live.frames import COLOURS, Planes
from streamer.live.governor import Governor, ladder
from streamer.painting import Painting, Settings

log = logging.getLogger(__name__)

FADE_SECONDS = 0.4
RETRY_SECONDS = 5


def _compile_apart(settings: Settings, size: tuple[int, int]) -> None:
    """Into the cache, from another process: tracing would hold this one's GIL for seconds."""
    choice = settings.choice
    with tempfile.TemporaryDirectory() as folder:
        write_styles(style := Path(folder, "style"), [settings.style])
        options = [
            f"--{k}={getattr(choice, k)}" for k in ("engine", "precision", "quality", "brush")
        ]
        arguments = ["compile", str(style), "--size={}x{}".format(*size), *options]
        subprocess.run([sys.executable, "-P", "-m", "streamer", *arguments], capture_output=True)


class _Fade:
    def __init__(self, style: Style) -> None:
        self._shown = self._from = self._to = style
        self._began = 0.0

    def towards(self, style: Style, now: float) -> Style:
        if style is not self._to:
            self._from, self._to, self._began = self._shown, style, now
        share = (now - self._began) / FADE_SECONDS + 0.1  # so that the next frame already differs
        if share >= 1 or self._from.network.digest != style.network.digest:
            self._shown = style
        else:
            self._shown = replace(
                style, vector=(1 - share) * self._from.vector + share * style.vector
            )
        return self._shown


class LivePainter:
    def __init__(self, settings: Settings, size: tuple[int, int]) -> None:
        self._size = size
        self.painting: Painting | None = self._start(settings)
        engine = self.engine = self.painting.engine
        layout = engine.layout
        top = replace(
            settings.choice, engine=engine.name, quality=layout.quality, brush=layout.brush
        )
        self._ladder = ladder(top)
        self._governor, self._fade = Governor(len(self._ladder)), _Fade(settings.style)
        self._ready = {(settings.style.network.digest, top): self.painting}
        self._building = threading.Lock()
        self.problem: str | None = None

    def _start(self, settings: Settings) -> Painting:
        return Painting(settings, (*self._size, "yuv420"), COLOURS.coding)

    def _complain(self, error: Exception) -> None:
        if (problem := f"painting failed: {cause_of(error)}") != self.problem:
            log.warning("%s", problem)
        self.problem = problem

    def _build(self, settings: Settings, pause: float) -> None:
        try:
            time.sleep(pause)
            if not is_compiled(settings.style, (*self._size, "yuv420"), settings.choice):
                _compile_apart(settings, self._size)
            self._ready[settings.style.network.digest, settings.choice] = self._start(settings)
        except Exception as error:
            self._complain(error)
        finally:
            self._building.release()

    def prepare(self, style: Style) -> None:
        """Wait until a style's network is ready to be changed to, and to read paintings."""
        self._building.acquire()
        choice = self._ladder[self._governor.step]
        if (style.network.digest, choice) in self._ready:
            self._building.release()
        else:
            self._build(Settings(style, Controls(), choice), 0)
        prepare_encoder(style)

    def _best_ready(self, style: Style, controls: Controls) -> Painting | None:
        """The painting that is wanted, or while that is being built, the one in use."""
        choice = self._ladder[self._governor.step]
        wanted = self._ready.get((style.network.digest, choice))
        if wanted is None and self._building.acquire(blocking=False):
            job = Settings(style, controls, choice), RETRY_SECONDS if self.problem else 0
            threading.Thread(target=self._build, args=job, name="compiler", daemon=True).start()
        if wanted is None or wanted is not self.painting or self._building.locked():
            self._governor.restart()
        if wanted and wanted is not self.painting:
            wanted.forget()
            self.painting, self.engine, self.problem = wanted, wanted.engine, None
        return self.painting

    def paint(
        self, planes: Planes, style: Style, controls: Controls, dropped: int
    ) -> Planes | None:
        """None if it cannot. `dropped` counts the frames lost since the last call."""
        started = time.monotonic()
        if (painting := self._best_ready(style, controls)) is None:
            return None
        shown = painting.settings.style
        if shown.network.digest == style.network.digest:
            shown = self._fade.towards(style, started)
        painting.settings = replace(painting.settings, style=shown, controls=controls)
        try:
            painted = painting.paint(planes, painting.analyse(planes))
        except Exception as error:
            self._complain(error)
            self._ready.clear()
            self.painting = None
            return None
        self._governor.note(started, time.monotonic(), dropped)
        return painted
