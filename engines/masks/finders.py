"""Where to paint: finding people, fitting a mask to a picture's edges, and compositing."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING

import cv2
import numpy as np

from engines.colour import YuvCoding
from engines.compile.small_models import Model, small_model
from engines.layout import Layout, Size
from engines.temporal.analysis import Motion
from engines.temporal.noise import pixel_positions

if TYPE_CHECKING:
    import onnx

SEGMENTED_AREA = 256 * 160
EDGE_WINDOW, EDGE_VARIANCE = 7, 40.0  # in pixels at the flow's size, and levels²
SURE = 0.18  # a chance this far from a half is wholly inside, or wholly outside
STEADYING = 0.8  # the past's share, where it and the present nearly agree

Planes = Sequence[np.ndarray]  # Y, U and V, or one of RGB


def resized(picture: np.ndarray, size: Size) -> np.ndarray:
    # Halving is the only quick way that OpenCV has of averaging.
    while picture.shape[0] >= 2 * size[0] and picture.shape[1] >= 2 * size[1]:
        even = picture[: picture.shape[0] // 2 * 2, : picture.shape[1] // 2 * 2]
        picture = cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return picture if picture.shape[:2] == size else cv2.resize(picture, size[::-1])


def _luma(planes: Planes, size: Size) -> np.ndarray:
    small = resized(planes[0], size)
    return (cv2.cvtColor(small, cv2.COLOR_RGB2GRAY) if small.ndim == 3 else small).astype("f")


def _along_edges(mask: np.ndarray, planes: Planes, layout: Layout) -> np.ndarray:
    """A guided filter, from the flow's size to the canvas's."""

    def around(x: np.ndarray) -> np.ndarray:
        return cv2.blur(x, (EDGE_WINDOW, EDGE_WINDOW))

    guide = _luma(planes, layout.stylized_size)
    small = resized(guide, layout.flow_size)
    mean, mask_mean = around(small), around(mask)
    variance = around(small * small) - mean * mean
    gain = (around(small * mask) - mean * mask_mean) / (variance + EDGE_VARIANCE)
    gain, bias = (resized(around(x), layout.stylized_size) for x in (gain, mask_mean - gain * mean))
    return gain * guide + bias


def feathered(mask: np.ndarray, planes: Planes, layout: Layout) -> np.ndarray:
    """A user's mask, in 0..1, softened on the inside only."""
    full, small = (resized(mask, size) for size in (planes[0].shape[:2], layout.flow_size))
    inner = 2 * _along_edges(small, planes, layout) - resized(small, layout.stylized_size)
    soft = resized(np.maximum(inner, 0), full.shape)
    # A part too small to survive the filter would vanish, and it was asked for.
    return np.clip(soft, full / 4, full)


def _segmenter(size: Size) -> Model:
    def export() -> "onnx.ModelProto":
        from engines.compile.export import trace_to_onnx
        from engines.networks.segmenter import load_segmenter

        return trace_to_onnx(load_segmenter(), {"rgb": np.ones((1, 3, *size), "f")}, ["people"])

    return small_model(("segmenter", size), export, threads=1)


class Finder(ABC):
    """Follows something in one stream of frames."""

    def __init__(self, layout: Layout, coding: YuvCoding) -> None:
        self._layout, self._to_rgb = layout, coding.matrices[1] * 255
        self._positions = pixel_positions(*layout.flow_size)
        self._past: np.ndarray | None = None

    @abstractmethod
    def _chance(self, planes: Planes) -> np.ndarray:
        """For each pixel, at any size."""

    def _rgb(self, planes: Planes, size: Size) -> np.ndarray:
        small = [resized(plane, size) for plane in planes]
        return (cv2.transform(cv2.merge(small), self._to_rgb) if small[1:] else small[0]).clip(
            0, 255
        )

    def _steadied(self, chance: np.ndarray, motion: Motion) -> np.ndarray:
        if self._past is None or motion.cut:
            return chance
        rows, columns = chance.shape
        flow = cv2.merge([motion.flow[0, 0] * (columns / 2), motion.flow[0, 1] * (rows / 2)])
        positions = self._positions + flow
        past = cv2.remap(self._past, positions, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        change = past - chance
        return chance + STEADYING * (1 - change * change) * change

    def __call__(self, planes: Planes, motion: Motion) -> np.ndarray:
        chance = resized(self._chance(planes), self._layout.flow_size)
        self._past = chance = self._steadied(chance, motion)
        mask = (_along_edges(chance, planes, self._layout) - (0.5 - SURE)) / (2 * SURE)
        return resized(mask.clip(0, 1), planes[0].shape[:2])


class PersonFinder(Finder):
    def __init__(self, layout: Layout, coding: YuvCoding) -> None:
        super().__init__(layout, coding)
        shape = math.sqrt(min(max(layout.width / layout.height, 0.5), 2))
        rows, columns = (round(SEGMENTED_AREA**0.5 * x / 32) * 32 for x in (1 / shape, shape))
        self._size, self._segment = (rows, columns), _segmenter((rows, columns))

    def _chance(self, planes: Planes) -> np.ndarray:
        return self._segment(self._rgb(planes, self._size))[0]


def composite(inside: Planes, outside: Planes, mask: np.ndarray) -> list[np.ndarray]:
    """Where the mask is 0, each pixel is exactly the outside's."""
    shares: dict[tuple[int, ...], tuple[np.ndarray, np.ndarray]] = {}
    for plane in inside:
        if (size := plane.shape[:2]) not in shares:
            share = resized(mask, size)
            shares[size] = share, 1 - share
    pairs = zip(inside, outside, strict=True)
    return [cv2.blendLinear(ours, theirs, *shares[ours.shape[:2]]) for ours, theirs in pairs]
