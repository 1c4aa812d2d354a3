"""Painting one stream of frames, for files and arrays alike."""

from dataclasses import dataclass

import numpy as np

from engines.analysis import Analyser, Motion
from engines.colour import YuvCoding
from engines.layout import Layout
from engines.ports import Controls, frame_inputs
from engines.selection import check_choice, load_engine
from engines.style import Style


@dataclass(frozen=True)
class Settings:
    style: Style
    controls: Controls
    engine: str
    precision: str

    def __post_init__(self) -> None:
        check_choice(self.engine, self.precision)


class Painting:
    """Frames of one size, in order. `analyse` may run ahead of `paint`, on another thread."""

    def __init__(self, settings: Settings, layout: Layout, coding: YuvCoding) -> None:
        self.layout, self._settings, self._coding = layout, settings, coding
        self.engine = load_engine(settings.style, layout, settings.engine, settings.precision)
        self._stream = self.engine.open_stream()
        self._analyser = Analyser(layout)

    def forget(self) -> None:
        self._analyser.forget()

    def analyse(self, planes: list[np.ndarray]) -> Motion:
        smoothing = self._settings.controls.smoothing
        return self._analyser(planes[0]) if smoothing else self._analyser.forget()

    def paint(self, planes: list[np.ndarray], motion: Motion) -> list[np.ndarray]:
        style, controls = self._settings.style, self._settings.controls
        inputs = frame_inputs(self.layout, planes, self._coding, style, controls, motion)
        return [
            new.reshape(old.shape) for new, old in zip(self._stream(inputs), planes, strict=True)
        ]


def start_rgb_painting(settings: Settings, width: int, height: int) -> Painting:
    # Full range, so that the smoothing's thresholds mean levels of RGB.
    return Painting(settings, Layout(width, height, "rgb"), YuvCoding(full_range=True))
