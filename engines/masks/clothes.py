"""Finding clothes: first the people in the whole frame, then a closer look at them."""

from typing import TYPE_CHECKING

import cv2
import numpy as np

from engines.arrays import Planes, resized
from engines.colour import YuvCoding
from engines.compile.small_models import small_model
from engines.layout import Layout
from engines.styles.file import Style

if TYPE_CHECKING:
    import onnx

SIDE, LEAST_BODY_PIXELS = 224, 6
ROOM = 0.08  # of the people's box, on each side
LEAST_PERSON = 0.15  # of the largest one's area; a smaller speck does not widen the box


def _exported(style: Style) -> "onnx.ModelProto":
    from engines.compile.export import trace_to_onnx
    from engines.networks import load_network

    network = load_network(style)
    network.forward = lambda rgb: network.logits(rgb).softmax(1)  # type: ignore[method-assign, assignment, misc, operator]
    return trace_to_onnx(network, {"rgb": np.ones((1, 3, SIDE, SIDE), "f")}, ["chances"])


def _people_box(person: np.ndarray) -> tuple[slice, slice]:
    count, _, boxes, _ = cv2.connectedComponentsWithStats(person.astype(np.uint8))
    if count == 1:
        return slice(None), slice(None)
    boxes = boxes[1:][boxes[1:, 4] >= LEAST_PERSON * boxes[1:, 4].max()]
    starts, ends = boxes[:, :2].min(0), (boxes[:, :2] + boxes[:, 2:4]).max(0)
    room = int(ROOM * (ends - starts).max() + 0.1 * min(person.shape))
    across, down = (slice(max(a - room, 0), b + room) for a, b in zip(starts, ends, strict=True))
    return down, across


def _worn(chances: np.ndarray) -> np.ndarray:
    """Where anyone shows skin or hair, a shape that shows none is a curtain or a chair."""
    clothes, body, background = cv2.split(chances)
    count, shapes = cv2.connectedComponents((background < 0.6).astype(np.uint8))
    alive = np.bincount(shapes[body > 0.7].astype(int), minlength=count) >= LEAST_BODY_PIXELS
    return clothes * (alive[shapes.astype(int)] | (shapes == 0)) if alive.any() else clothes


class ClothesFinder:
    """Runs on the host, because it follows connected components. The step refines its result."""

    def __init__(self, style: Style, layout: Layout, coding: YuvCoding) -> None:
        self._layout, self._to_rgb = layout, coding.matrices[1] * 255
        self._segment = small_model(style, _exported, threads=1)

    def _chances(self, rgb: np.ndarray) -> np.ndarray:
        """Of clothes, body and background, on a grey square as in training."""
        rows, columns = (max(side * SIDE // max(rgb.shape[:2]), 1) for side in rgb.shape[:2])
        top, left = (SIDE - rows) // 2, (SIDE - columns) // 2
        within = np.s_[top : top + rows, left : left + columns]
        square = np.full((SIDE, SIDE, 3), 128, np.uint8)
        square[within] = resized(rgb, (rows, columns))
        return cv2.merge(list(self._segment(square)))[within]

    def __call__(self, planes: Planes) -> np.ndarray:
        """The probability of clothes, [H, W] at the flow's size."""
        rgb, *chroma = small = [resized(plane, self._layout.working_size) for plane in planes]
        if chroma:
            rgb = cv2.transform(cv2.merge(small), self._to_rgb).clip(0, 255)
        box = _people_box(resized(self._chances(rgb)[..., 2].copy(), rgb.shape[:2]) < 0.5)
        chance = np.zeros(rgb.shape[:2], np.float32)
        chance[box] = resized(_worn(self._chances(rgb[box])), chance[box].shape)
        return resized(chance, self._layout.flow_size)
