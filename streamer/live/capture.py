"""The capture thread: a source's frames, in the session's shape, at their own pace."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from fractions import Fraction
from itertools import chain

import av

from engines.layout import check_size
from streamer.live.frames import COLOURS, SAMPLE_RATE, Picture, Planes, Sound, recode
from streamer.live.sources import Arrival, Source
from streamer.live.timing import Cadence, Timeline
from streamer.live.worker import Worker
from streamer.media.frames import FrameConverter, VideoShape


def shown_size(arrival: Arrival) -> tuple[int, int]:
    """Upright, in square pixels."""
    assert isinstance(arrival.frame, av.VideoFrame)
    size = round(arrival.frame.width * arrival.pixel_aspect), arrival.frame.height
    return size[::-1] if FrameConverter(arrival.frame).transposed else size


class _Fitter:
    """Scales pictures to cover the session's frame, and cuts off the rest."""

    def __init__(self, first: Arrival, shape: VideoShape) -> None:
        assert isinstance(first.frame, av.VideoFrame)
        width, height = shown_size(first)
        scale = max(shape.width / width, shape.height / height)
        width, height = (math.ceil(round(side * scale) / 2) * 2 for side in (width, height))
        check_size(width, height)
        self._convert = FrameConverter(first.frame, lambda *_: (width, height))
        top, left = (height - shape.height) // 4 * 2, (width - shape.width) // 4 * 2
        self._windows = [
            (
                slice(top // k, (top + shape.height) // k),
                slice(left // k, (left + shape.width) // k),
            )
            for k in (1, 2, 2)
        ]

    def __call__(self, frame: av.VideoFrame) -> Planes:
        planes = [p[window] for p, window in zip(self._convert(frame), self._windows, strict=True)]
        return recode(planes, self._convert.colours.coding, COLOURS.coding)


class Capture(Worker):
    def __init__(self, source: Source) -> None:
        super().__init__(source.label, retries=True)
        self._source, self._next_due = source, 0.0
        self._opened: Iterator[Arrival] | None = None

    def peek(self) -> Arrival:
        """Open the source on this thread, for the first picture's shape. The picture is kept."""
        arrivals = self._source.open(self._stopping)
        first = next(a for a in arrivals if isinstance(a.frame, av.VideoFrame))
        self._opened = chain([first], arrivals)
        return first

    def deliver(
        self,
        shape: VideoShape,
        on_picture: Callable[[Picture], None],
        on_sound: Callable[[Sound], None] | None,
    ) -> None:
        self._shape, self._on_picture, self._on_sound = shape, on_picture, on_sound
        self.start()

    def _connect_and_work(self) -> None:
        opened, self._opened = self._opened, None
        with closing(self._source.open(self._stopping)) as fresh:
            self._follow(opened or fresh)

    def _follow(self, arrivals: Iterator[Arrival]) -> None:
        timeline: Timeline | None = None
        cadence, fitters, resamplers = Cadence(self._shape.rate), {}, {}
        for arrival in arrivals:
            frame, stored = arrival.frame, None if arrival.frame.pts is None else arrival.frame.time
            # A loop goes on from where the file ended.
            timeline = timeline or Timeline(arrival.paced, self._next_due * arrival.paced)
            self._works()
            if isinstance(frame, av.AudioFrame):
                if (kind := (frame.format.name, frame.layout.name, frame.rate)) not in resamplers:
                    resamplers = {kind: av.AudioResampler("fltp", "stereo", SAMPLE_RATE)}
                if arrival.rate is None:  # a microphone has no picture to keep time by
                    self._send_sound(
                        frame, resamplers[kind], time.monotonic() - frame.samples / frame.rate
                    )
                elif timeline.offset is not None and stored is not None:
                    self._send_sound(frame, resamplers[kind], stored + timeline.offset)
                continue
            arrived = time.monotonic()
            due = timeline.place(stored, arrived)
            self._next_due = due + 1 / float(arrival.rate or self._shape.rate)
            if stored is None:
                timeline = None
            too_fast = (arrival.rate or 0) > self._shape.rate * Fraction(101, 100)
            if too_fast and not cadence.places(due):
                continue
            if (size := (frame.width, frame.height)) not in fitters:
                fitters = {size: _Fitter(arrival, self._shape)}
            planes = fitters[size](frame)
            if self._stopping.wait(due - time.monotonic()):
                return
            self._on_picture(Picture(planes, due, due if arrival.paced else arrived))

    def _send_sound(self, frame: av.AudioFrame, resampler: av.AudioResampler, at: float) -> None:
        if self._on_sound:
            frame.pts = None
            for converted in resampler.resample(frame):
                self._on_sound(Sound(converted.to_ndarray(), at))
                at += converted.samples / SAMPLE_RATE
