"""One live session: a source, the stylize stage, and the targets."""

import logging
import threading
import time
from dataclasses import dataclass, replace
from datetime import datetime
from fractions import Fraction
from pathlib import Path
from typing import Any

import cv2

from engines.compile.selection import EngineConfig
from engines.errors import StreamerError, UsageError
from engines.styles.catalogue import any_painting_style
from engines.styles.file import Style
from streamer.failures import cause_of, explained
from streamer.live.feed import Feed
from streamer.live.frames import Picture, Planes, Sound, blank_card, live_shape
from streamer.live.inputs import sources
from streamer.live.inputs.capture import Capture
from streamer.live.look import Looks
from streamer.live.meter import Meter
from streamer.live.newest import Newest
from streamer.live.outputs.muxer import Encoding
from streamer.live.outputs.targets import Sink, Target, recording
from streamer.live.painter import LivePainter
from streamer.live.repainting import Repaintings
from streamer.media.frames import VideoShape
from streamer.sizes import FrameSize

log = logging.getLogger(__name__)

USUAL_SIZE, USUAL_RATE = FrameSize(1280, 720, short_side_only=True), Fraction(30)
SLOWEST_RATE = 10  # a source that claims less is shown at the usual rate
LOST_SECONDS = 1.0  # without a picture for this long, the card is shown
CLOSING_SECONDS = 3.0


@dataclass(frozen=True)
class Plan:
    """What is fixed for a whole live session."""

    source: str | None  # None for the first camera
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


class LiveSession:
    """Takes the newest captured frame, stylizes it, and hands it to every target."""

    def __init__(self, plan: Plan, looks: Looks) -> None:
        self._plan, self.looks, self.meter = plan, looks, Meter()
        self._captured, self.uploads = Newest[Picture](), Newest[bytes]()
        self._lock = threading.Lock()  # for changes of source and recording
        self._targets: list[Target] = []
        self._recorder: Target | None = None
        self.last_recording: Path | None = None

        size = plan.size or USUAL_SIZE
        wish = (size.width, size.height), plan.rate or USUAL_RATE
        self.sources = {
            "camera": sources.camera_source(None, *wish),
            "page": sources.page_source(self.uploads),
            "demo": sources.demo_source(),
        }
        self.source = plan.source or "camera"
        if self.source not in self.sources:
            self.source, self.sources["given"] = "given", sources.parse_source(self.source, *wish)
        microphone = plan.microphone and sources.microphone_source(plan.microphone)
        self._microphone = Capture(microphone) if microphone else None
        self._capture = Capture(self.sources[self.source])
        self.shape = _shape(plan, *self._peek())
        self._encoding = Encoding(self.shape, plan.bitrate, plan.config.threads)
        self._card = blank_card(self.shape)
        self._latest, self._repaintings = Picture(self._card, 0, None), Repaintings()
        self.feed = Feed(lambda: looks.present[0].split, self.meter)
        settings = replace(looks.present[1], config=plan.config)
        self.painter = LivePainter(settings, (self.shape.width, self.shape.height))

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

    @property
    def _outputs(self) -> list[Target]:
        return [target for target in (*self._targets, self._recorder) if target and target.running]

    def _hear(self, sound: Sound) -> None:
        sound = replace(sound, seconds=sound.seconds + self._plan.audio_delay_seconds)
        for target in self._outputs:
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

    def prepare_for_paintings(self) -> None:
        self.painter.prepare(replace(self.looks.present[1], style=any_painting_style()))

    def use_painting(self, file_name: str, picture: bytes) -> None:
        """A repainted snapshot is learnt from first. Any other picture is imitated at once."""

        def use(learnt: Style | None) -> None:
            style = learnt or any_painting_style()
            self.painter.prepare(replace(self.looks.present[1], style=style))
            self.looks.change({"style": self.looks.menu.add_painting(file_name, picture, learnt)})

        if pair := self._repaintings.pair_for(picture):
            self._repaintings.learn(pair, use)
        else:
            use(None)

    def snapshot(self, *, unpainted: bool) -> Planes:
        """The latest picture, or the source's."""
        latest = self._latest
        if latest.unpainted:
            self._repaintings.remember(latest.unpainted)
        return (unpainted and latest.unpainted) or latest.planes

    def record(self, on: bool) -> None:
        with self._lock:
            recorder = self._recorder
            if on and not (recorder and recorder.running):
                with explained(f"cannot write {self._plan.recordings}"):
                    self._plan.recordings.mkdir(parents=True, exist_ok=True)
                stamp = f"{datetime.now():%Y-%m-%d %H.%M.%S.%f}"[:-3]
                path = self._plan.recordings / f"painting {stamp}.mp4"
                self._recorder = Target(recording(path), self._encoding, self.meter)
                self._recorder.start()
                self.last_recording = path
            elif recorder and not on:
                recorder.stop()
                recorder.join(CLOSING_SECONDS)

    def _publish(self, picture: Picture) -> None:
        self.feed.pictures.put(picture)
        self._latest, painted = picture, replace(picture, unpainted=None)
        for target in (outputs := self._outputs):
            target.pictures.put(painted)
        if not outputs and not self.feed.viewers:
            self.meter.delivered(picture.arrived)

    def _paint(self, captured: Picture, dropped: int) -> Picture:
        look, settings = self.looks.present
        planes = (
            [cv2.flip(plane, 1) for plane in captured.planes] if look.mirror else captured.planes
        )
        if (painted := self.painter.paint(planes, settings, dropped, captured.position)) is None:
            return Picture(self._card, captured.seconds, None)
        self.meter.painted(dropped)
        return Picture(painted, captured.seconds, captured.arrived, planes)

    def start(self) -> None:
        self._targets = [Target(d, self._encoding, self.meter) for d in self._plan.sinks]
        for worker in self.feed, *self._targets:
            worker.start()
        self._start_capture()
        if self._microphone:
            self._microphone.deliver(self.shape, self._captured.put, self._hear)

    def run(self, seconds: float) -> None:
        """Paint for so long, or until every target has failed for good."""
        dropped, frame_seconds = 0, float(self.shape.time_base)
        ends, card_due = time.monotonic() + seconds, time.monotonic() + LOST_SECONDS / 4
        while (now := time.monotonic()) < ends:
            if not self._plan.to_page and not any(target.running for target in self._targets):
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
        targets = [target for target in (*self._targets, self._recorder) if target]
        workers = [w for w in (self._capture, self._microphone, self.feed, *targets) if w]
        for worker in workers:
            worker.stop()
        self.painter.close()
        self._repaintings.close()
        deadline = time.monotonic() + CLOSING_SECONDS
        for worker in reversed(workers):
            worker.join(max(deadline - time.monotonic(), 0.05))
        return [f"{target.label}: {target.problem}" for target in self._targets if target.problem]

    def state(self) -> dict[str, Any]:
        engine, capture, recorder = self.painter.engine, self._capture, self._recorder
        workers = [w for w in (capture, self._microphone, *self._targets, recorder) if w]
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
            "recording": bool(recorder and recorder.running),
            "last_recording": self.last_recording and self.last_recording.name,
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
