"""Painting one stream of frames, for files and arrays alike."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from engines.analysis import Analyser, Motion
from engines.colour import YuvCoding
from engines.layout import Pixels
from engines.ports import Arrays, Controls, frame_inputs
from engines.selection import Choice, start_stream
from engines.style import Style
from streamer.media.frames import Frame


@dataclass(frozen=True)
class Settings:
    style: Style
    controls: Controls
    choice: Choice

    def shares_engine_with(self, other: "Settings") -> bool:
        return (self.choice, self.style.network.digest) == (
            other.choice,
            other.style.network.digest,
        )


def _shaped_like(planes: list[np.ndarray], source: list[np.ndarray]) -> list[np.ndarray]:
    return [new.reshape(old.shape) for new, old in zip(planes, source, strict=True)]


class Painting:
    """Frames of one size, in order. `analyse` may run ahead of `paint`, on another thread.

    Between two frames, `settings` may be replaced by any that share its engine.
    """

    def __init__(
        self, settings: Settings, frame: tuple[int, int, Pixels], coding: YuvCoding
    ) -> None:
        self.settings, self.size, self._coding = settings, frame[:2], coding
        self.engine, self._stream = start_stream(settings.style, frame, settings.choice)
        self._analyser = Analyser(self.engine.layout)
        self._last_style = settings.style

    def forget(self) -> None:
        self._analyser.forget()

    def analyse(self, planes: list[np.ndarray]) -> Motion:
        smoothing = self.settings.controls.smoothing
        return self._analyser(planes[0]) if smoothing else self._analyser.forget()

    def _inputs(self, planes: list[np.ndarray], motion: Motion) -> Arrays:
        style, controls = self.settings.style, self.settings.controls
        last, self._last_style = self._last_style, style
        return frame_inputs(self.engine.layout, planes, self._coding, style, controls, motion, last)

    def paint(self, planes: list[np.ndarray], motion: Motion) -> list[np.ndarray]:
        return _shaped_like(self._stream(self._inputs(planes, motion)), planes)

    def paint_all(self, analysed: Iterable[tuple[Frame, Motion]]) -> Iterator[Frame]:
        """Faster than `paint` on a GPU, which then works on several frames at once."""
        waiting: deque[Frame] = deque()

        def inputs() -> Iterator[Arrays]:
            for frame, motion in analysed:
                waiting.append(frame)
                yield self._inputs(frame.planes, motion)

        for planes in self._stream.paint_all(inputs()):
            frame = waiting.popleft()
            yield replace(frame, planes=_shaped_like(planes, frame.planes))


def start_rgb_painting(settings: Settings, width: int, height: int) -> Painting:
    # Full range, so that the smoothing's thresholds mean levels of RGB.
    return Painting(settings, (width, height, "rgb"), YuvCoding(full_range=True))
