"""Following an exemplar, a frame that an artist painted, through its shot.

Each frame gets a map back to the exemplar's frame. The painting is then sampled once for each
frame, however far away that is, so its strokes stay as sharp as the artist made them.
"""

from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from engines.arrays import Planes, pixel_positions, sample
from engines.layout import BEST, FAST, Layout
from engines.temporal.dis import DisEstimator

# A place is followed while the source there differs from the exemplar's by less than the first of
# these, and lost beyond the second. In 8-bit levels.
SAME_LEVELS, OTHER_LEVELS = 9.0, 22.0
FAIR_STRETCH, SMEARED_STRETCH = 0.6, 1.0  # of the strokes: how far the map's slope is from even
CORRECTION = 0.4  # the share of its drift from the exemplar's frame that a map loses in each frame
CAMERA_FAVOUR = 0.6  # in levels: the camera's own motion wins a close match, as it bends nothing
CAMERA_PULL = 0.5  # the share of the way that the map then goes to it
CALM = 0.6  # the share of the last frame's confidence that a rising one keeps


class Correspondence(NamedTuple):
    """From a frame to the exemplar's, at the flow's size."""

    offsets: np.ndarray  # [H, W, 2]: the x and y to add to a pixel's own
    confidence: np.ndarray  # [H, W], from 0 to 1


def following_layout(width: int, height: int) -> Layout:
    """For frames of this size. Only its `flow_size` and its care over the flow matter."""
    return Layout(width, height, "yuv420", quality=BEST)


def _falling(x: np.ndarray, one: float, zero: float) -> np.ndarray:
    return np.clip((zero - x) / np.float32(zero - one), 0, 1)


class Follower:
    """Takes the frames one by one, away from the exemplar's in either direction of time.

    Frames are [H, W, 3] bytes of Y, U and V, at the flow's size.
    """

    def __init__(self, layout: Layout, origin: np.ndarray) -> None:
        self._flow, self._origin, self._last = DisEstimator(layout), origin, origin[..., 0].copy()
        self._quick_flow = DisEstimator(replace(layout, quality=FAST))
        self._own = pixel_positions(*layout.flow_size)
        self.now = Correspondence(0 * self._own, np.ones(layout.flow_size, np.float32))

    def _mismatch(self, frame: np.ndarray, places: np.ndarray) -> np.ndarray:
        """Of the broad shapes alone: fur and grass never line up for long."""
        difference = cv2.subtract(sample(self._origin, places), frame, dtype=cv2.CV_32F)
        difference = np.abs(cv2.blur(difference, (3, 3)))
        return cv2.GaussianBlur(cv2.transform(difference, np.array([[1, 1.5, 1.5]])), (0, 0), 1.5)

    def _corrected(self, luma: np.ndarray, places: np.ndarray) -> np.ndarray:
        """Errors add up along a chain of flows, so it is checked against the exemplar's frame."""
        drift = self._quick_flow(sample(self._origin, places)[..., 0].copy(), luma)
        if drift is None:
            return places
        share = CORRECTION * self.now.confidence[..., None]
        return self._chained(places, cv2.blur(drift, (5, 5)) * share)

    def _chained(self, places: np.ndarray, flow: np.ndarray) -> np.ndarray:
        # As offsets, so that what comes in over the edge leads out of the exemplar.
        return self._own + flow + sample(places - self._own, self._own + flow)

    def _with_camera(self, frame: np.ndarray, places: np.ndarray) -> np.ndarray:
        """Ground that a mover hid for a while is found again where the camera's motion puts it."""
        sure = self.now.confidence[4::8, 4::8] > 0.5
        ours, theirs = (x[4::8, 4::8][sure] for x in (self._own, places))
        affine = cv2.estimateAffine2D(ours, theirs, method=cv2.LMEDS)[0] if len(ours) > 9 else None
        if affine is None:
            return places
        camera = cv2.transform(self._own, affine)
        own_error, error = (self._mismatch(frame, x) for x in (places, camera))
        better = (error < own_error + CAMERA_FAVOUR) & (error < SAME_LEVELS)
        share = _falling(cv2.blur(better.astype(np.float32), (9, 9)), 0.9, 0.6)
        share *= np.where(self.now.confidence < 0.5, 1, CAMERA_PULL).astype("f")
        return places + share[..., None] * (camera - places)

    def _confidence(self, frame: np.ndarray, places: np.ndarray) -> np.ndarray:
        slopes = [cv2.Sobel(places, cv2.CV_32F, *axis, scale=1 / 8) for axis in ((1, 0), (0, 1))]
        (xx, yx), (xy, yy) = map(cv2.split, slopes)
        # Zooming and turning leave strokes as they are; stretching one way smears them.
        even, uneven = cv2.magnitude(xx + yy, yx - xy), cv2.magnitude(xx - yy, yx + xy)
        stretch = cv2.blur(np.minimum(uneven / (even + 1e-3), 2) * 1.6, (5, 5))
        rows, columns = places.shape[:2]
        inside = cv2.inRange(places, (-1, -1), (columns, rows)) / np.float32(255)
        same = _falling(self._mismatch(frame, places), SAME_LEVELS, OTHER_LEVELS)
        return cv2.blur(same * _falling(stretch, FAIR_STRETCH, SMEARED_STRETCH) * inside, (3, 3))

    def __call__(self, frame: np.ndarray) -> Correspondence:
        """The next frame's."""
        luma = frame[..., 0].copy()
        flow, self._last = self._flow(self._last, luma), luma
        flow = 0 * self._own if flow is None else flow
        places = self._chained(self._own + self.now.offsets, flow)
        self.now = self.now._replace(confidence=sample(self.now.confidence, self._own + flow))
        places = self._with_camera(frame, self._corrected(luma, places))
        confidence = self._confidence(frame, places)
        confidence -= CALM * np.maximum(confidence - self.now.confidence, 0)
        self.now = Correspondence(places - self._own, confidence)
        return self.now


class Carrier:
    """Samples an exemplar's planes for another frame."""

    def __init__(self, planes: Planes) -> None:
        self._planes = planes
        self._own = {plane.shape: pixel_positions(*plane.shape) for plane in planes}

    def __call__(self, offsets: np.ndarray) -> list[np.ndarray]:
        """`offsets` are a `Correspondence`'s."""
        rows, columns = offsets.shape[:2]
        places = {
            (down, across): own
            + cv2.resize(offsets * np.array([across / columns, down / rows], "f"), (across, down))
            for (down, across), own in self._own.items()
        }
        kernels = cv2.INTER_CUBIC, cv2.INTER_LINEAR, cv2.INTER_LINEAR
        return [sample(x, places[x.shape], k) for x, k in zip(self._planes, kernels, strict=True)]
