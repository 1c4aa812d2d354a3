"""The live stylize stage. It cross-fades styles, and never waits for an engine."""

import logging
import threading
import time
from collections.abc import Iterable
from dataclasses import replace

from engines.compile.selection import is_compiled
from engines.errors import StreamerError
from engines.layout import nearest_brush
from engines.styles.file import Style
from streamer.failures import cause_of
from streamer.live.compiler import Compiler
from streamer.live.frames import COLOURS, Planes
from streamer.live.governor import Governor, ladder
from streamer.session import Session
from streamer.settings import Settings

log = logging.getLogger(__name__)

FADE_SECONDS = 0.4
RETRY_SECONDS = 5
KEPT_READY = 6  # engines beside the one in use


def _meanwhile(held: Settings, wanted: Settings) -> Settings:
    """What the engine in use can show while the wanted one is built: never more of the camera."""
    if held.background or (held.region == wanted.region and not wanted.background):
        return replace(held, controls=wanted.controls)
    return replace(held, controls=wanted.controls, region=None)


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
    """Keeps a `Session` for each engine that has been asked for, and builds new ones meanwhile."""

    def __init__(self, settings: Settings, size: tuple[int, int]) -> None:
        self._size = size
        self.session: Session | None = self._start(settings)
        engine = self.engine = self.session.engine
        layout = engine.layout
        self._top = top = replace(
            settings.config, engine=engine.name, quality=layout.quality, brush=layout.brush
        )
        self._governor, self._fade = Governor(len(ladder(top))), _Fade(settings.style)
        self._ready = {replace(settings, config=top).session_key: self.session}
        self._held = settings  # the last that `session` showed in full
        self._compile, self._compile_ahead = (Compiler(size, urgent=x) for x in (True, False))
        self._building, self._looking_ahead = threading.Lock(), threading.Lock()
        self.waiting = False  # whether the last frame lacked the engine that was wanted
        self.problem: str | None = None

    def _start(self, settings: Settings) -> Session:
        return Session(settings, (*self._size, "yuv420"), COLOURS.coding)

    def _complain(self, error: Exception) -> None:
        if (problem := f"painting failed: {cause_of(error)}") != self.problem:
            log.warning("%s", problem)
        self.problem = problem

    def close(self) -> None:
        """Give up any engine that is being built."""
        self._compile.close()
        self._compile_ahead.close()

    def compile_ahead(self, looks: Iterable[Settings]) -> None:
        """Wait while the cache is filled for these, so that choosing one has only to load it."""
        if self._looking_ahead.acquire(blocking=False):
            try:
                for settings in looks:
                    self._compile_ahead(self._stepped(settings))
            except StreamerError as error:
                log.warning("cannot prepare the styles: %s", error)
            finally:
                self._looking_ahead.release()

    def _build(self, settings: Settings, pause: float) -> None:
        try:
            time.sleep(pause)
            self._compile(settings)
            if self._compile.closed:
                return
            self._ready[settings.session_key] = self._start(settings)
            for key in [key for key, ready in self._ready.items() if ready is not self.session][
                :-KEPT_READY
            ]:
                del self._ready[key]
        except Exception as error:
            self._complain(error)
        finally:
            self._building.release()

    def _stepped(self, settings: Settings) -> Settings:
        """With the session's own engine, and as coarse a brush as the governor asks for."""
        steps = ladder(replace(self._top, brush=nearest_brush(settings.config.brush)))
        return replace(settings, config=steps[min(self._governor.step, len(steps) - 1)])

    def load_ahead(self, settings: Settings) -> None:
        """Make these settings ready to be changed to, if that takes only loading."""
        settings = self._stepped(settings)
        quick = is_compiled(settings.wanted((*self._size, "yuv420")))
        if quick and settings.session_key not in self._ready and self._building.acquire(False):
            self._build(settings, 0)

    def _best_ready(self, settings: Settings) -> Session | None:
        """The session that is wanted, or while that is being built, the one in use."""
        wanted = self._ready.get(settings.session_key)
        self.waiting = wanted is None
        if wanted is None and self._building.acquire(blocking=False):
            job = settings, RETRY_SECONDS if self.problem else 0
            threading.Thread(target=self._build, args=job, name="compiler", daemon=True).start()
        if wanted is None or wanted is not self.session or self._building.locked():
            self._governor.restart()
        if wanted and wanted is not self.session:
            wanted.restart()
            self.session, self.engine, self.problem = wanted, wanted.engine, None
            self._held = settings
        return self.session

    def paint(
        self, planes: Planes, settings: Settings, dropped: int, position: float = 0
    ) -> Planes | None:
        """None if it cannot.

        `dropped` counts the frames lost since the last call. `position` is the source's time.
        """
        if (brush := nearest_brush(settings.config.brush)) != self._top.brush:
            self._top = replace(self._top, brush=brush)
            self._governor = Governor(len(ladder(self._top)))
        started, settings = time.monotonic(), self._stepped(settings)
        if (session := self._best_ready(settings)) is None:
            return None
        if replace(self._held, config=settings.config).session_key == settings.session_key:
            style = self._fade.towards(settings.style, started)
            self._held = replace(settings, style=style, config=self._held.config)
        session.settings = _meanwhile(self._held, settings)
        try:
            painted = session.stylize(session.analyse(planes, position))
        except Exception as error:
            self._complain(error)
            self._ready.clear()
            self.session = None
            return None
        self._governor.note(started, time.monotonic(), dropped)
        return painted
