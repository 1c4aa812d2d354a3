"""Test scenes whose motion is known exactly, and how steady a result of one is.

Estimated flow cannot serve: on bold strokes, two estimates differ by more than the flicker does.
A scene is a background, and in front of it an ellipse cut from another picture.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from calibration.metrics.look import fine_detail

SIZE, FRAMES, RATE = (1280, 720), 48, 30
ELLIPSE_RADII = 230, 300
SENSOR_NOISE = 2.0  # in levels
MEASURED_FRAMES = range(15, FRAMES, 3)  # once the smoothing has settled
DRIFT_FRAMES, LAST_FRAMES = 8, 4
EDGE_PIXELS = 8  # so near a layer's edge, paint rightly changes


@dataclass(frozen=True)
class Pose:
    """A layer's place: turned and scaled about the middle, then moved. In pixels of `SIZE`."""

    x: float = 0
    y: float = 0
    degrees: float = 0
    scale: float = 1


# The background's pose and the ellipse's, at each frame.
MOTIONS: dict[str, Callable[[int], tuple[Pose, Pose]]] = {
    "call": lambda t: (
        Pose(),
        Pose(25 * math.sin(t / 7), 6 * math.sin(t / 4), 3 * math.sin(t / 9)),
    ),
    "pan": lambda t: (
        Pose(80 - 3.3 * t, 20 - 0.8 * t, 0, 1.15 + t / 500),
        Pose(1.4 * t - 30, scale=0.7),
    ),
    "cross": lambda t: (Pose(), Pose(14.3 * t - 340, 40 * math.sin(t / 5), 0.6 * t, 0.6)),
}


class Scene:
    """One of the `MOTIONS`: it makes the frames, and measures a stylized copy of them."""

    def __init__(self, kind: str, size: tuple[int, int] = SIZE) -> None:
        """`size` is a width and a height, in the shape of `SIZE`."""
        self._motion, self._size, self._zoom = MOTIONS[kind], size, size[0] / SIZE[0]
        self._middle = size[0] // 2, size[1] // 2
        radii = [round(radius * self._zoom) for radius in ELLIPSE_RADII]
        shape = cv2.ellipse(np.zeros(size[::-1], "f"), self._middle, radii, 0, 0, 360, (1,), -1)
        self._ellipse = cv2.blur(shape, (3, 3))

    def _matrix(self, layer: int, time: int) -> np.ndarray:
        """3×3, from the layer's own pixels to the frame's."""
        pose, matrix = self._motion(time)[layer], np.eye(3)
        matrix[:2] = cv2.getRotationMatrix2D(self._middle, pose.degrees, pose.scale)
        matrix[:2, 2] += pose.x * self._zoom, pose.y * self._zoom
        return matrix

    def _warp(self, picture: np.ndarray, matrix: np.ndarray, *, mask: bool = False) -> np.ndarray:
        border = cv2.BORDER_CONSTANT if mask else cv2.BORDER_REFLECT
        kernel = cv2.INTER_LINEAR if mask else cv2.INTER_LANCZOS4
        return cv2.warpAffine(picture, matrix[:2], self._size, None, kernel, border)

    def _shown(self, layer: int, time: int) -> np.ndarray:
        """H×W: how much of each pixel is this layer's."""
        front = self._warp(self._ellipse, self._matrix(1, time), mask=True)
        return front if layer else 1 - front

    def frames(self, background: np.ndarray, foreground: np.ndarray) -> Iterator[np.ndarray]:
        """RGB, from two pictures that are stretched to the scene's size."""
        random = np.random.default_rng(0)
        layers = [
            cv2.resize(x, self._size, interpolation=cv2.INTER_AREA).astype(np.float32)
            for x in (background, foreground)
        ]
        for time in range(FRAMES):
            parts = (
                self._warp(picture, self._matrix(n, time)) * self._shown(n, time)[..., None]
                for n, picture in enumerate(layers)
            )
            noise = random.normal(0, SENSOR_NOISE, (*self._size[::-1], 1))
            yield sum(parts, noise).round().clip(0, 255).astype(np.uint8)

    def _change(self, result: Sequence[np.ndarray], span: int) -> float:
        """RMS, in levels, over `span` frames, wherever one layer stays in sight all that time."""
        total, count = 0.0, 0
        brush = np.ones((2 * math.ceil(EDGE_PIXELS * self._zoom) + 1,) * 2, np.uint8)
        for time, layer in ((time, layer) for time in MEASURED_FRAMES for layer in (0, 1)):
            in_sight = np.ones(self._size[::-1], np.float32)
            for earlier in range(time, time - span - 1, -1):
                onward = self._matrix(layer, time) @ np.linalg.inv(self._matrix(layer, earlier))
                then = self._warp(self._shown(layer, earlier), onward, mask=True)
                in_sight = np.minimum(in_sight, then)
            expected = self._warp(result[time - span].astype(np.float32), onward)
            errors = (result[time] - expected)[cv2.erode(in_sight, brush) > 0.9]
            total, count = total + np.square(errors).sum(dtype=np.float64), count + errors.size
        return math.sqrt(total / count)

    def steadiness(self, result: Sequence[np.ndarray]) -> dict[str, float]:
        """`result` is this scene's frames, stylized."""
        first, *last = (fine_detail(x).std() for x in (result[0], *result[-LAST_FRAMES:]))
        return {
            "flicker": self._change(result, 1),
            "drift": self._change(result, DRIFT_FRAMES),
            "sharpness": float(np.mean(last) / max(first, 1e-6)),
        }
