"""Optical flow and cut detection by OpenCV's DIS, which stands in for `flow` on a CPU."""

import cv2
import numpy as np

from engines.arrays import pixel_positions, sample
from engines.layout import BEST, Layout
from engines.temporal import motion

STILL_PIXELS = 0.04  # if most of the picture moves less, the camera needs no fitting


def _error(residual: np.ndarray, side: int = motion.ERROR_WINDOW) -> np.ndarray:
    return cv2.boxFilter(residual, cv2.CV_32F, (side, side)) + motion.ERROR_FLOOR


def _variance(picture: np.ndarray) -> float:
    return cv2.meanStdDev(picture)[1].item() ** 2


class DisEstimator:
    """Dense inverse search (Kroeger and others, 2016), on [H, W] bytes at the flow's size."""

    def __init__(self, layout: Layout) -> None:
        self._solver = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        # Finer but sparser patches than the preset: a much steadier picture for little more time.
        self._solver.setFinestScale(0)
        self._solver.setPatchStride(4 if layout.quality == BEST else 8)
        self._solver.setGradientDescentIterations(12 if layout.quality == BEST else 5)
        self._solver.setVariationalRefinementIterations(3 if layout.quality == BEST else 0)
        self._positions = pixel_positions(*layout.flow_size)

    def __call__(self, previous: np.ndarray, current: np.ndarray) -> np.ndarray | None:
        """The backward flow, [H, W, 2] in pixels; or None at a cut."""
        flow = self._solver.calc(current, previous, None)  # type: ignore[call-overload]
        flow = cv2.blur(flow, (5, 5))  # its patches disagree by a tenth of a pixel
        warped = self.warp(previous, flow)
        residual = cv2.subtract(warped, current, dtype=cv2.CV_16S)
        if motion.is_cut(*map(_variance, (warped, current, residual))):
            return None
        blur_error = _error(cv2.absdiff(cv2.blur(current, (motion.BLUR_WINDOW,) * 2), current))
        camera, rival, rival_error = self._camera_flow(previous, current, flow, blur_error)
        own = cv2.absdiff(warped, current)
        belief = motion.confidence(_error(own), np.minimum(rival_error, blur_error))
        belief *= motion.edge_confidence(*(_error(x, motion.EDGE_WINDOW) for x in (own, rival)))
        return camera + (flow - camera) * cv2.merge([belief, belief])

    def warp(self, picture: np.ndarray, flow: np.ndarray) -> np.ndarray:
        """The previous frame, moved to this one."""
        return sample(picture, self._positions + flow)

    def _camera_flow(
        self, previous: np.ndarray, current: np.ndarray, flow: np.ndarray, blur_error: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The flow of the picture as a whole, which bare walls share; its residual; its error."""
        residual = cv2.absdiff(previous, current)
        still = np.zeros_like(flow), residual, (still_error := _error(residual))
        points, moves = (x[4::12, 4::12].copy().reshape(-1, 2) for x in (self._positions, flow))
        if np.median(np.abs(moves).max(1)) < STILL_PIXELS:
            return still
        affine, _ = cv2.estimateAffine2D(points, points + moves, method=cv2.LMEDS)
        if affine is None:
            return still
        camera = cv2.transform(self._positions, affine - np.eye(2, 3))
        error = _error(residual := cv2.absdiff(self.warp(previous, camera), current))
        better = np.mean(error < motion.BELIEVED_ERROR * np.minimum(still_error, blur_error))
        worse = np.mean(still_error < motion.BELIEVED_ERROR * error)
        return (camera, residual, error) if motion.camera_moves(better, worse) else still
