"""The capture thread: a source's frames, in the session's shape, at their own pace."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from fractions import Fraction
from itertools import chain

import av
import numpy as np

from engines.layout import check_size
from streamer.live.frames import COLOURS, SAMPLE_RATE, Picture, Planes, Sound, recode
from streamer.live.inputs.sources import Arrival, Source
from streamer.live.timing import Cadence, Timeline
from streamer.live.worker import Worker
from streamer.media.frames import FrameConverter, VideoShape, orientation_of

LONGEST_PAUSE_SECONDS = 0.12


def shown_size(frame: av.VideoFrame, pixel_aspect: Fraction) -> tuple[int, int]:
    """Upright, in square pixels."""
    size = round(frame.width * pixel_aspect), frame.height
    return size[::-1] if orientation_of(frame).transposed else size


class _Fitter:
    """Scales pictures to cover the session's frame, and cuts off the rest."""

    def __init__(self, shape: VideoShape) -> None:
        self._shape, self._stored_size = shape, (0, 0)

    def _prepare(self, frame: av.VideoFrame, pixel_aspect: Fraction) -> None:
        shape, (width, height) = self._shape, shown_size(frame, pixel_aspect)
        scale = max(shape.width / width, shape.height / height)
        width, height = (math.ceil(round(side * scale) / 2) * 2 for side in (width, height))
        check_size(width, height)
        self._convert = FrameConverter(frame, lambda *_: (width, height))
        top, left = (height - shape.height) // 4 * 2, (width - shape.width) // 4 * 2
        bottom, right = top + shape.height, left + shape.width
        self._windows = [np.s_[top // k : bottom // k, left // k : right // k] for k in (1, 2, 2)]
        self._stored_size = frame.width, frame.height

    def __call__(self, frame: av.VideoFrame, pixel_aspect: Fraction) -> Planes:
        if (frame.width, frame.height) != self._stored_size:
            self._prepare(frame, pixel_aspect)
        planes = [p[window] for p, window in zip(self._convert(frame), self._windows, strict=True)]
        return recode(planes, self._convert.colours.coding, COLOURS.coding)


class _SoundConverter:
    """To the session's stereo, from sound whose format may change."""

    def __init__(self) -> None:
        self._format: tuple[str, str, int] | None = None

    def __call__(self, frame: av.AudioFrame) -> np.ndarray:
        if (stored := (frame.format.name, frame.layout.name, frame.rate)) != self._format:
            self._format, self._resampler = stored, av.AudioResampler("fltp", "stereo", SAMPLE_RATE)
        frame.pts = None
        parts = [part.to_ndarray() for part in self._resampler.resample(frame)]
        return np.hstack([np.empty((2, 0), np.float32), *parts])


class Capture(Worker):
    """Reads one source, and opens it again when it fails."""

    def __init__(self, source: Source) -> None:
        super().__init__(source.label, retries=True)
        self._source, self._next_due = source, 0.0
        self._opened: Iterator[Arrival] | None = None
        self._last: Picture | None = None

    def peek(self) -> tuple[tuple[int, int], Fraction | None]:
        """Open the source on this thread, for its size and rate. The picture read is kept."""
        arrivals = self._source.open(self._stopping)
        while not isinstance((first := next(arrivals)).frame, av.VideoFrame):
            pass
        self._opened = chain([first], arrivals)
        return shown_size(first.frame, first.pixel_aspect), first.rate

    def deliver(
        self,
        shape: VideoShape,
        on_picture: Callable[[Picture], None],
        on_sound: Callable[[Sound], None] | None,
    ) -> None:
        self._shape, self._on_picture, self._on_sound = shape, on_picture, on_sound
        self._fit = _Fitter(shape)  # kept over a loop, as its HDR tables take seconds to make
        self.start()

    def _connect_and_work(self) -> None:
        opened, self._opened = self._opened, None
        with closing(self._source.open(self._stopping)) as fresh:
            self._follow(opened or fresh)

    def _follow(self, arrivals: Iterator[Arrival]) -> None:
        timeline: Timeline | None = None
        began: float | None = None
        cadence, convert = Cadence(self._shape.rate), _SoundConverter()
        for arrival in arrivals:
            self._works()
            frame, arrived = arrival.frame, time.monotonic()
            stored = None if frame.pts is None else frame.time
            # A loop goes on from where the file ended.
            timeline = timeline or Timeline(arrival.paced, self._next_due if arrival.paced else 0)
            if isinstance(frame, av.AudioFrame):
                if arrival.rate is None:  # a microphone has no picture to keep time by
                    self._hear(convert(frame), arrived - frame.samples / frame.rate)
                elif timeline.offset is not None and stored is not None:
                    self._hear(convert(frame), stored + timeline.offset)
                continue
            due = timeline.place(stored, arrived)
            began = due if began is None else began
            self._next_due = due + 1 / float(arrival.rate or self._shape.rate)
            if stored is None:  # as in raw H.264, where only the rate tells the time
                timeline = None
            too_fast = (arrival.rate or 0) > self._shape.rate * Fraction(101, 100)
            if too_fast and not cadence.places(due):
                continue
            planes = self._fit(frame, arrival.pixel_aspect)
            if arrival.paced:
                self._hold_last_until(due)
            captured = due if arrival.paced else arrived
            if not self._show(Picture(planes, due, captured, position=due - began)):
                return

    def _show(self, picture: Picture) -> bool:
        if self._stopping.wait(picture.seconds - time.monotonic()):
            return False
        self._on_picture(picture)
        self._last = picture
        return True

    def _hold_last_until(self, due: float) -> None:
        """A screen recording has no frames while nothing changes, but it is not lost."""
        step = float(self._shape.time_base)
        if self._last and due - time.monotonic() > LONGEST_PAUSE_SECONDS:
            while (at := max(self._last.seconds + step, time.monotonic())) < due - step / 2:
                if not self._show(replace(self._last, seconds=at, arrived=at)):
                    return

    def _hear(self, samples: np.ndarray, seconds: float) -> None:
        if self._on_sound and samples.size:
            self._on_sound(Sound(samples, seconds))
