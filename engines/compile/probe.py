"""Frames on which new engines are compared with the reference."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from engines.colour import YuvCoding
from engines.layout import Layout
from engines.step.ports import Arrays, Controls, blank_state, frame_inputs
from engines.styles.file import Style
from engines.temporal.analysis import Analyser

PHOTOGRAPH = Path(__file__).with_name("probe.jpg")
FRAMES = 2  # the second has a past and a flow


def frames_to_inputs(
    style: Style, layout: Layout, frames: Iterable[np.ndarray]
) -> Iterator[Arrays]:
    analyse, coding = Analyser(layout), YuvCoding()
    for rgb in frames:
        planes = [rgb]
        if layout.pixels != "rgb":
            yuv = cv2.split(cv2.transform(rgb, coding.matrices[0] / [255, 255, 255, 1]))
            step = 2 if layout.pixels == "yuv420" else 1
            planes = [yuv[0], *(plane[::step, ::step] for plane in yuv[1:])]
        yield frame_inputs(
            layout, planes, coding, style, Controls(), analyse(planes[0], may_reuse=layout.reuses)
        )


def pan(layout: Layout, frames: int) -> Iterator[np.ndarray]:
    with Image.open(PHOTOGRAPH) as photograph:
        rgb = np.asarray(ImageOps.fit(photograph, (layout.width, layout.height)))
    return (np.roll(rgb, number * (layout.width // 200), 1) for number in range(frames))


def probe_inputs(style: Style, layout: Layout) -> Iterator[Arrays]:
    return frames_to_inputs(style, layout, pan(layout, FRAMES))


def extreme_inputs(style: Style, layout: Layout) -> Iterator[Arrays]:
    """White, noise and black, on which FP16 is likeliest to overflow."""
    noise = np.random.default_rng(0).integers(256, size=(layout.height, layout.width, 3), dtype="B")
    return frames_to_inputs(style, layout, [np.full_like(noise, 255), noise, np.zeros_like(noise)])


def example_inputs(style: Style, layout: Layout) -> Arrays:
    """Every input of the frame graph, the state included."""
    return next(probe_inputs(style, layout)) | blank_state(style, layout)
