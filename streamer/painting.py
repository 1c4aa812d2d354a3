"""Painting one stream of frames, for files and arrays alike."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from engines.analysis import Analyser, Motion
from engines.catalogue import find_style
from engines.colour import YuvCoding
from engines.layout import Pixels
from engines.masks import composite
from engines.ports import Arrays, Controls, for_reuse, frame_inputs
from engines.reuse import ALONE
from engines.selection import Choice, start_stream
from engines.style import Style
from streamer.media.frames import Frame
from streamer.regions import Region, find_region

REUSING_SMOOTHING = 0.5  # with less, every frame is painted anew


@dataclass(frozen=True)
class Settings:
    style: Style
    controls: Controls
    choice: Choice
    region: Region | None = None
    background: Style | None = None  # for what is outside the region

    @property
    def styles(self) -> list[Style]:
        return [self.style, self.background] if self.background else [self.style]

    @property
    def engines(self) -> tuple[object, ...]:
        """The same for settings that can follow each other with no new engine."""
        return self.choice, *(style.network.digest for style in self.styles)


def find_settings(
    style: str | Path | Style,
    controls: Controls,
    choice: Choice,
    only: str | Path | None,
    background_style: str | Path | None,
) -> Settings:
    region = find_region(only, two_styles=background_style is not None)
    background = None if background_style is None else find_style(background_style)
    return Settings(
        style if isinstance(style, Style) else find_style(style),
        controls,
        choice,
        region,
        background,
    )


@dataclass(frozen=True)
class Analysis:
    motion: Motion
    mask: np.ndarray | None


class Painting:
    """Frames of one size, in order. `analyse` may run ahead of `paint`, on another thread.

    Between two frames, `settings` may be replaced by any with the same engines and region.
    """

    def __init__(
        self, settings: Settings, frame: tuple[int, int, Pixels], coding: YuvCoding
    ) -> None:
        self.settings, self.size, self._coding = settings, frame[:2], coding
        started = [start_stream(style, frame, settings.choice) for style in settings.styles]
        self.engine, self._streams = started[0][0], [stream for _, stream in started]
        self._layouts = [engine.layout for engine, _ in started]
        self.analyser = Analyser(self.engine.layout)
        self._last_styles = settings.styles
        self._masker = settings.region and settings.region.start(self.engine.layout, coding)

    def forget(self) -> None:
        self.analyser.forget()

    def analyse(self, planes: list[np.ndarray], seconds: float = 0) -> Analysis:
        smoothing = self.settings.controls.smoothing
        reusing = all(layout.reuses for layout in self._layouts) and smoothing >= REUSING_SMOOTHING
        motion = (
            self.analyser(planes[0], may_reuse=reusing) if smoothing else self.analyser.forget()
        )
        return Analysis(motion, self._masker(planes, motion, seconds) if self._masker else None)

    def _inputs(self, layer: int, planes: list[np.ndarray], motion: Motion) -> Arrays:
        style, controls = self.settings.styles[layer], self.settings.controls
        last, self._last_styles[layer] = self._last_styles[layer], style
        if last is not style:
            motion = replace(motion, turn=ALONE)
        inputs = frame_inputs(
            self._layouts[layer], planes, self._coding, style, controls, motion, last
        )
        return for_reuse(inputs) if motion.turn.reuses else inputs

    def _finished(
        self, layers: Iterable[list[np.ndarray]], source: list[np.ndarray], mask: np.ndarray | None
    ) -> list[np.ndarray]:
        inside, outside, *_ = (
            [new.reshape(old.shape) for new, old in zip(planes, source, strict=True)]
            for planes in (*layers, source)
        )
        return inside if mask is None else composite(inside, outside, mask)

    def paint(self, planes: list[np.ndarray], analysis: Analysis) -> list[np.ndarray]:
        streams = enumerate(self._streams)
        layers = [stream(self._inputs(n, planes, analysis.motion)) for n, stream in streams]
        return self._finished(layers, planes, analysis.mask)

    def paint_all(self, analysed: Iterable[tuple[Frame, Analysis]]) -> Iterator[Frame]:
        """Faster than `paint` on a GPU, which then works on several frames at once."""
        # Not `itertools.tee`, which would hold on to 57 frames at a time.
        supply = iter(analysed)
        waiting, *queues = (deque[tuple[Frame, Analysis]]() for _ in range(len(self._streams) + 1))

        def inputs(layer: int) -> Iterator[Arrays]:
            while True:
                if not queues[layer]:
                    if (item := next(supply, None)) is None:
                        return
                    for queue in (waiting, *queues):
                        queue.append(item)
                frame, analysis = queues[layer].popleft()
                yield self._inputs(layer, frame.planes, analysis.motion)

        results = [stream.paint_all(inputs(n)) for n, stream in enumerate(self._streams)]
        for layers in zip(*results, strict=True):
            frame, analysis = waiting.popleft()
            yield replace(frame, planes=self._finished(layers, frame.planes, analysis.mask))


def start_rgb_painting(settings: Settings, width: int, height: int) -> Painting:
    # Full range, so that the smoothing's thresholds mean levels of RGB.
    return Painting(settings, (width, height, "rgb"), YuvCoding(full_range=True))
