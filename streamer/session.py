"""Painting one stream of frames, for files and arrays alike."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from engines.colour import YuvCoding
from engines.compile.selection import EngineConfig, start_stream
from engines.layout import Pixels
from engines.masks.finders import composite
from engines.step.bars import BarFinder, Bars, fill_bars, restore_bars
from engines.step.ports import Arrays, Controls, for_reuse, frame_inputs
from engines.styles.catalogue import find_style
from engines.styles.file import Style
from engines.temporal.analysis import Analyser, Motion
from engines.temporal.keyframes import ALONE
from streamer.media.frames import Frame
from streamer.regions import Region, find_region

REUSING_SMOOTHING = 0.5  # with less, every frame is painted anew


@dataclass(frozen=True)
class Settings:
    style: Style
    controls: Controls
    config: EngineConfig
    region: Region | None = None
    background: Style | None = None  # for what is outside the region

    @property
    def styles(self) -> list[Style]:
        return [self.style, self.background] if self.background else [self.style]

    @property
    def files(self) -> list[Path]:
        """Those that the styles and the mask are read from."""
        mask = self.region.file if self.region else None
        return [*(file for style in self.styles for file in style.files), *filter(None, [mask])]

    @property
    def engines(self) -> tuple[object, ...]:
        """The same for settings that can follow each other with no new engine."""
        return self.config, *(style.network.digest for style in self.styles)


def find_settings(
    style: str | Path | Style,
    controls: Controls,
    config: EngineConfig,
    only: str | Path | None,
    background_style: str | Path | None,
) -> Settings:
    region = find_region(only, two_styles=background_style is not None)
    background = None if background_style is None else find_style(background_style)
    return Settings(
        style if isinstance(style, Style) else find_style(style),
        controls,
        config,
        region,
        background,
    )


@dataclass(frozen=True)
class Analysis:
    motion: Motion
    mask: np.ndarray | None
    bars: Bars
    planes: list[np.ndarray]  # what is to be painted: the frame, with its bars filled in


class Session:
    """Frames of one size, in order. `analyse` may run ahead of `paint`, on another thread.

    Between two frames, `settings` may be replaced by any with the same engines, and with the same
    region or none.
    """

    def __init__(
        self, settings: Settings, frame: tuple[int, int, Pixels], coding: YuvCoding
    ) -> None:
        self.settings, self.size, self._coding = settings, frame[:2], coding
        started = [start_stream(style, frame, settings.config) for style in settings.styles]
        self.engine, self._streams = started[0][0], [stream for _, stream in started]
        self._layouts = [engine.layout for engine, _ in started]
        self.analyser = Analyser(self.engine.layout)
        self._last_styles = settings.styles
        self._masker = settings.region and settings.region.start(self.engine.layout, coding)
        self._black = 0 if coding.full_range else 16
        self.bar_finder = BarFinder(self._black)

    def forget(self) -> None:
        self.analyser.forget()
        self.bar_finder.bars = Bars()

    def analyse(self, planes: list[np.ndarray], seconds: float = 0) -> Analysis:
        smoothing = self.settings.controls.smoothing
        reusing = all(layout.reuses for layout in self._layouts) and smoothing >= REUSING_SMOOTHING
        if not smoothing:
            self.bar_finder.bars = Bars()
        bars = self.bar_finder(planes)
        filled = fill_bars(planes, bars, self._black) if any(bars) else planes
        motion = (
            self.analyser(filled[0], may_reuse=reusing) if smoothing else self.analyser.forget()
        )
        mask = self._masker(planes, motion, seconds) if self._masker else None
        return Analysis(motion, mask if self.settings.region else None, bars, filled)

    def _inputs(self, layer: int, analysis: Analysis) -> Arrays:
        planes, motion = analysis.planes, analysis.motion
        style, controls = self.settings.styles[layer], self.settings.controls
        last, self._last_styles[layer] = self._last_styles[layer], style
        if last is not style:
            motion = replace(motion, turn=ALONE)
        inputs = frame_inputs(
            self._layouts[layer], planes, self._coding, style, controls, motion, last
        )
        return for_reuse(inputs) if motion.turn.reuses else inputs

    def _finished(
        self, layers: Iterable[list[np.ndarray]], source: list[np.ndarray], analysis: Analysis
    ) -> list[np.ndarray]:
        inside, outside, *_ = (
            [new.reshape(old.shape) for new, old in zip(planes, source, strict=True)]
            for planes in (*layers, source)
        )
        painted = inside if analysis.mask is None else composite(inside, outside, analysis.mask)
        if any(analysis.bars):
            restore_bars(source, painted, analysis.bars, self._black)
        return painted

    def paint(self, planes: list[np.ndarray], analysis: Analysis) -> list[np.ndarray]:
        streams = enumerate(self._streams)
        layers = [stream(self._inputs(n, analysis)) for n, stream in streams]
        return self._finished(layers, planes, analysis)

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
                yield self._inputs(layer, queues[layer].popleft()[1])

        results = [stream.paint_all(inputs(n)) for n, stream in enumerate(self._streams)]
        for layers in zip(*results, strict=True):
            frame, analysis = waiting.popleft()
            yield replace(frame, planes=self._finished(layers, frame.planes, analysis))


def start_rgb_session(settings: Settings, width: int, height: int) -> Session:
    # Full range, so that the smoothing's thresholds mean levels of RGB.
    return Session(settings, (width, height, "rgb"), YuvCoding(full_range=True))
