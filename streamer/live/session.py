"""One live session: a source, the stylize stage, and the targets."""

import logging
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import cv2

from engines.compile.selection import EngineConfig
from engines.errors import StreamerError, UsageError
from engines.styles.catalogue import any_painting_style, built_in_styles
from engines.styles.file import SUFFIX, Style, read_styles
from streamer.failures import cause_of
from streamer.live.feed import Feed
from streamer.live.frames import Picture, Planes, Sound, blank_card, live_shape
from streamer.live.inputs import sources
from streamer.live.inputs.capture import Capture
from streamer.live.look import Look, Looks
from streamer.live.meter import Meter
from streamer.live.newest import Newest
from streamer.live.outputs.group import CLOSING_SECONDS, Targets
from streamer.live.outputs.muxer import Encoding
from streamer.live.outputs.targets import Sink
from streamer.live.painter import LivePainter
from streamer.live.repainting import Repaintings
from streamer.media.frames import VideoShape
from streamer.settings import Settings
from streamer.sizes import FrameSize
from streamer.storage.scratch import scratch_folder

log = logging.getLogger(__name__)

USUAL_SIZE, USUAL_RATE = FrameSize(1280, 720, short_side_only=True), Fraction(30)
SLOWEST_RATE = 10  # a source that claims less is shown at the usual rate
LOST_SECONDS = 1.0  # without a picture for this long, the card is shown


@dataclass(frozen=True)
class Plan:
    """What is fixed for a whole live session."""

    source: str | None  # None for the one that the page last chose
    sinks: list[Sink]
    config: EngineConfig
    recordings: Path
    to_page: bool = True  # otherwise the page is only for control
    size: FrameSize | None = None
    rate: Fraction | None = None
    bitrate: int | None = None
    microphone: str | None = None
    audio_delay_seconds: float = 0


def _shape(plan: Plan, own: tuple[int, int] | None, own_rate: Fraction | None) -> VideoShape:
    """What was asked for, or else the source's own, up to 720p at 30 fps."""
    size = plan.size or USUAL_SIZE
    own = own or (size.width, size.height)
    if not size.short_side_only:
        own = size.width, size.height
    elif plan.size or min(own) > size.height:
        own = size.fit(*own)
    rate = own_rate or USUAL_RATE
    if not SLOWEST_RATE <= rate <= USUAL_RATE:
        rate = rate / 2 if 47 < rate < 61 else USUAL_RATE
    return live_shape(own[0] + own[0] % 2, own[1] + own[1] % 2, plan.rate or rate)


def _read_style(file_name: str, content: bytes) -> Style:
    with scratch_folder() as folder:
        (path := folder / f"style{SUFFIX}").write_bytes(content)
        try:
            return read_styles(path)[0]
        except UsageError as error:
            raise UsageError(str(error).replace(str(path), file_name)) from error


class LiveSession:
    """Takes the newest captured frame, stylizes it, and hands it to every target."""

    def __init__(self, plan: Plan, looks: Looks) -> None:
        self._plan, self.looks, self.meter = plan, looks, Meter()
        self._captured, self.uploads = Newest[Picture](), Newest[bytes]()
        self._lock = threading.Lock()  # for changes of source
        self.blank = False  # whether every target gets the card instead of the picture

        size = plan.size or USUAL_SIZE
        wish = (size.width, size.height), plan.rate or USUAL_RATE
        self.sources = {
            "camera": sources.camera_source(None, *wish),
            "page": sources.page_source(self.uploads),
            "demo": sources.demo_source(),
        }
        self.source = plan.source or looks.kept.source
        if self.source not in self.sources:
            self.source, self.sources["given"] = "given", sources.parse_source(self.source, *wish)
        microphone = plan.microphone and sources.microphone_source(plan.microphone)
        self._microphone = Capture(microphone) if microphone else None
        self._capture = Capture(self.sources[self.source])
        self.shape = _shape(plan, *self._peek())
        encoding = Encoding(self.shape, plan.bitrate, plan.config.threads)
        self.targets = Targets(encoding, self.meter, plan.recordings)
        self._card = blank_card(self.shape)
        self._latest, self._repaintings = Picture(self._card, 0, None), Repaintings()
        self.feed = Feed(lambda: looks.present[0].split, self.meter)
        self.painter = self._first_painter()

    def _first_painter(self) -> LivePainter:
        """A remembered style that cannot paint must not lock the user out of the studio."""
        size = self.shape.width, self.shape.height
        try:
            return LivePainter(self._present()[1], size)
        except StreamerError as error:
            if not self.looks.forget_recalled_styles():
                raise
            log.warning("%s; going back to the default style", error)
            return LivePainter(self._present()[1], size)

    def _present(self) -> tuple[Look, Settings]:
        (look, settings), config = self.looks.present, self._plan.config
        return look, replace(settings, config=replace(config, brush=look.brush or config.brush))

    def _peek(self) -> tuple[tuple[int, int] | None, Fraction | None]:
        if self.source == "page":  # which cannot send before it is served
            return None, None
        try:
            return self._capture.peek()
        except Exception as error:
            problem = f"{self._capture.label}: {cause_of(error)}"
            if not self.sources[self.source].may_come_later:
                raise StreamerError(problem) from error
            offer = "; the page offers the browser's camera, or a demo clip"
            log.warning("%s%s", problem, offer if self.source == "camera" else "; retrying")
            self._capture.problem = cause_of(error)
            return None, None

    def _hear(self, sound: Sound) -> None:
        sound = replace(sound, seconds=sound.seconds + self._plan.audio_delay_seconds)
        for target in self.targets.running:
            target.sounds.put(sound)

    def _start_capture(self) -> None:
        wanted = self._microphone is None
        self._capture.deliver(self.shape, self._captured.put, self._hear if wanted else None)

    def switch_source(self, name: str) -> None:
        if name not in self.sources:
            raise UsageError(f"unknown source {name!r}: choose {', '.join(self.sources)}")
        with self._lock:
            self._capture.stop()
            self._capture.join(0.5)  # so that a camera is free to be opened again
            self.source, self._capture = name, Capture(self.sources[name])
            self._start_capture()
        if name != "given":
            self.looks.remember(source=name)

    def use_virtual_camera(self, on: bool) -> None:
        self.targets.use_virtual_camera(on)
        self.looks.remember(virtual_camera=on)

    def prepare(self, name: str | None = None) -> None:
        """Wait for one style's engine to be loaded, or for all the built-in ones to be compiled."""
        settings = self._present()[1]
        if name is None:
            styles = [any_painting_style(), *built_in_styles().values()]
            self.painter.compile_ahead(replace(settings, style=style) for style in styles)
        elif name in self.looks.menu:
            with suppress(StreamerError, OSError):  # choosing it will say what is wrong
                self.painter.load_ahead(replace(settings, style=self.looks.menu[name]))

    def use_file(self, file_name: str, content: bytes) -> None:
        """Keep a painting or a style file, and use it. A repainted snapshot is first learnt."""
        menu = self.looks.menu

        def use(name: str) -> None:
            self.looks.change({"style": name})

        if file_name.lower().endswith(SUFFIX):
            use(menu.add_style(file_name, _read_style(file_name, content)))
        elif pair := self._repaintings.pair_for(content):
            self._repaintings.learn(pair, lambda x: use(menu.add_style(file_name, x, content)))
        else:
            use(menu.add_painting(file_name, content))

    def snapshot(self, *, unpainted: bool) -> Planes:
        """The latest picture, or the source's."""
        latest = self._latest
        if latest.unpainted:
            self._repaintings.remember(latest.unpainted)
        return (unpainted and latest.unpainted) or latest.planes

    def _publish(self, picture: Picture) -> None:
        self.feed.pictures.put(picture)
        self._latest, painted = picture, replace(picture, unpainted=None)
        for target in (outputs := self.targets.running):
            target.pictures.put(painted)
        if not outputs and not self.feed.viewers:
            self.meter.delivered(picture.arrived)

    def _paint(self, captured: Picture, dropped: int) -> Picture:
        if self.blank:
            return Picture(self._card, captured.seconds, None)
        look, settings = self._present()
        planes = (
            [cv2.flip(plane, 1) for plane in captured.planes] if look.mirror else captured.planes
        )
        if (painted := self.painter.paint(planes, settings, dropped, captured.position)) is None:
            return Picture(self._card, captured.seconds, None)
        self.meter.painted(dropped)
        return Picture(painted, captured.seconds, captured.arrived, planes)

    def start(self) -> None:
        self.feed.start()
        self.targets.start(self._plan.sinks)
        if self._plan.to_page and self.looks.kept.virtual_camera:
            try:
                self.targets.use_virtual_camera(True)
            except StreamerError as error:
                log.warning("%s", error)
        self._start_capture()
        if self._microphone:
            self._microphone.deliver(self.shape, self._captured.put, self._hear)

    def run(self, seconds: float) -> None:
        """Paint for so long, or until every target has failed for good."""
        dropped, frame_seconds = 0, float(self.shape.time_base)
        ends, card_due = time.monotonic() + seconds, time.monotonic() + LOST_SECONDS / 4
        while (now := time.monotonic()) < ends:
            if not self._plan.to_page and not any(
                target.running for target in self.targets.lasting
            ):
                return
            if captured := self._captured.take(min(card_due, ends) - now):
                before, dropped = dropped, self._captured.dropped
                self._publish(self._paint(captured, dropped - before))
                card_due = time.monotonic() + frame_seconds + LOST_SECONDS
            elif card_due < ends:
                self._publish(Picture(self._card, card_due, None))
                card_due = max(card_due + frame_seconds, now)

    def close(self) -> list[str]:
        """Return the problems of the targets that were left with one."""
        workers = [w for w in (self._capture, self._microphone, self.feed, *self.targets.all) if w]
        for worker in workers:
            worker.stop()
        self.painter.close()
        self._repaintings.close()
        deadline = time.monotonic() + CLOSING_SECONDS
        for worker in reversed(workers):
            worker.join(max(deadline - time.monotonic(), 0.05))
        return [f"{x.label}: {x.problem}" for x in self.targets.lasting if x.problem]

    def state(self) -> dict[str, Any]:
        engine, capture, undo = self.painter.engine, self._capture, self.looks.undo
        workers = [w for w in (capture, self._microphone, *self.targets.all) if w]
        problems = [f"{w.label}: {w.problem}" for w in workers if w.problem]
        return {
            "look": self.looks.present[0],
            "styles_version": self.looks.menu.version,
            "regions": list(self.looks.menu.regions),
            "presets": self.looks.presets,
            "source": self.source,
            "sources": {name: source.label for name, source in self.sources.items()},
            "source_problem": capture.problem,
            "problems": problems + [problem for problem in [self.painter.problem] if problem],
            "learning": self._repaintings.status,
            "preparing": self.painter.waiting and not (self.painter.problem or self.blank),
            "offered": self.looks.offered,
            "undo": undo and undo.what,
            "blank": self.blank,
            **self.targets.state(),
            "output": {
                "width": self.shape.width,
                "height": self.shape.height,
                "fps": float(self.shape.rate),
            },
            "engine": {
                "name": engine.name,
                "precision": engine.precision,
                "quality": engine.layout.quality,
                "brush": round(engine.layout.brush, 2),
            },
            "stats": self.meter.now(),
        }
