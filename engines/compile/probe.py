"""Frames on which new engines are compared with the reference."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from engines.arrays import Arrays, resized
from engines.colour import YuvCoding
from engines.layout import Layout
from engines.step.controls import Controls
from engines.step.ports import Observation, step_inputs
from engines.step.spec import MaskSource, StepSpec
from engines.temporal.tracking import Tracker

PHOTOGRAPH = Path(__file__).with_name("probe.jpg")


def _mask(spec: StepSpec, rgb: np.ndarray) -> np.ndarray | None:
    red = rgb[..., 0].copy()
    if spec.mask == MaskSource.PROBABILITY:
        return resized(red, spec.layout.flow_size) / np.float32(255)
    return red if spec.mask == MaskSource.PICTURE else None


def frames_to_inputs(
    spec: StepSpec, frames: Iterable[np.ndarray], *, keyframes: bool = False
) -> Iterator[Arrays]:
    """The step's inputs for each [H, W, 3] RGB frame, with the default controls.

    With `keyframes`, none is an inbetween.
    """
    track, coding, pixels = Tracker(spec.layout), YuvCoding(), spec.layout.pixels
    for rgb in frames:
        planes = [rgb]
        if pixels != "rgb":
            yuv = cv2.split(cv2.transform(rgb, coding.matrices[0] / [255, 255, 255, 1]))
            step = 2 if spec.layout.subsampled else 1
            planes = [yuv[0], *(plane[::step, ::step] for plane in yuv[1:])]
        seen = Observation(planes, coding, track(planes[0], keyframe=keyframes), _mask(spec, rgb))
        yield step_inputs(spec, seen, Controls())


def pan(layout: Layout, frames: int) -> Iterator[np.ndarray]:
    """RGB frames of a photograph that moves by half a percent of its width in each."""
    with Image.open(PHOTOGRAPH) as photograph:
        rgb = np.asarray(ImageOps.fit(photograph, (layout.width, layout.height)))
    return (np.roll(rgb, number * (layout.width // 200), 1) for number in range(frames))


def probe_inputs(spec: StepSpec) -> Iterator[Arrays]:
    """Two frames, of which the second has a past and a flow."""
    return frames_to_inputs(spec, pan(spec.layout, 2))


def extreme_inputs(spec: StepSpec) -> Iterator[Arrays]:
    """White, noise and black, on which FP16 is likeliest to overflow."""
    shape = spec.layout.height, spec.layout.width, 3
    noise = np.random.default_rng(0).integers(256, size=shape, dtype="B")
    return frames_to_inputs(spec, [np.full_like(noise, 255), noise, np.zeros_like(noise)])
