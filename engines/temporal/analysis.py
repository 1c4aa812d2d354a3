"""What is found out about a frame before the graph runs: its motion, and whether it is a cut."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from engines.layout import BEST, MARGIN, Layout
from engines.temporal.keyframes import ALONE, Runs, Turn, surprise_of
from engines.temporal.noise import NOISE_CELL, AdvectedNoise, pixel_positions

# Flow is believed only where it predicts the frame better than the camera's motion does, and better
# than a blur does. Elsewhere it is a guess made from sensor noise, and would make walls swim.
BELIEVED_ERROR, DOUBTED_ERROR = 0.75, 0.95  # as a share of the better rival's error
ERROR_WINDOW = 25
ERROR_FLOOR = 0.05  # in levels
# The camera is taken to move if that explains this much of the frame, and spoils little of it.
MOVING_CAMERA_SHARE = 0.25
CUT_CORRELATION = 0.7  # film cuts measure under 0.55, and all but the wildest action over 0.8
BLANK_VARIANCE = 9.0  # in levels²; two frames this empty are alike, whatever their noise


@dataclass(frozen=True)
class Motion:
    flow: np.ndarray  # 1×2×h×w: x and y back to the last frame, where the frame spans 2
    noise: np.ndarray  # 1×C×h×w, margin included
    cut: bool  # nothing of the past applies
    turn: Turn = ALONE
    age: int = 0  # of the noise, in frames


def _channels_first(picture: np.ndarray) -> np.ndarray:
    return np.stack(cv2.split(picture))[None]


def _error(guess: np.ndarray, truth: np.ndarray) -> np.ndarray:
    window = ERROR_WINDOW, ERROR_WINDOW
    return cv2.boxFilter(cv2.absdiff(guess, truth), cv2.CV_32F, window) + ERROR_FLOOR


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Blind to exposure, so that a fade is no cut."""
    one, other, gap = (
        cv2.meanStdDev(picture)[1].item() ** 2
        for picture in (first, second, cv2.subtract(first, second, dtype=cv2.CV_16S))
    )
    return 1 - gap / (one + other + BLANK_VARIANCE)


class Analyser:
    """Follows one stream of frames. It needs no painted frame, so it can run ahead."""

    def __init__(self, layout: Layout) -> None:
        rows, columns = self._size = layout.flow_size
        self._solver = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        # Finer but sparser patches than the preset: a much steadier picture for little more time.
        self._solver.setFinestScale(0)
        self._solver.setPatchStride(4 if layout.quality == BEST else 6)
        self._solver.setVariationalRefinementIterations(3 if layout.quality == BEST else 0)
        self._positions = pixel_positions(rows, columns)
        self._to_graph_units = np.array([2 / columns, 2 / rows], np.float32).reshape(2, 1, 1)
        self._noise = AdvectedNoise(*((n + 2 * MARGIN) // NOISE_CELL for n in layout.working_size))
        self._still = np.zeros((1, 2, rows, columns), np.float32)
        self._previous: np.ndarray | None = None
        self._runs = Runs()

    def forget(self) -> Motion:
        """Drop the past, and describe a frame that stands alone."""
        self._previous = None
        self._runs.end()
        return Motion(self._still, _channels_first(self._noise.reset()), cut=True)

    def __call__(self, picture: np.ndarray, *, may_reuse: bool = False) -> Motion:
        """Analyse the next frame, given as its luma plane or as RGB."""
        current = self._shrink(picture)
        if (previous := self._previous) is None or (
            flow := self._follow(previous, current)
        ) is None:
            motion = self.forget()
        else:
            surprise = surprise_of(self._warp(previous, flow), current) if may_reuse else 1
            motion = replace(self._move(flow), turn=self._runs.next_turn(surprise))
        self._previous = current
        return motion

    def settle(self, motion: Motion, share: float, target: np.ndarray | None = None) -> Motion:
        """Ease the last frame's noise towards another motion's, or towards a first frame's."""
        sheet = None if target is None else cv2.merge(list(target[0]))
        noise = _channels_first(self._noise.settle(share, sheet))
        self._runs.end()  # the last paint had other noise
        return replace(motion, noise=noise, turn=ALONE)

    def restore(self, motion: Motion, noise: np.ndarray, age: int) -> Motion:
        """Give the last frame the noise that it had in an earlier run, to go on as that did."""
        self._noise.age = age
        return replace(self.settle(motion, 1, noise), age=age)

    def _shrink(self, picture: np.ndarray) -> np.ndarray:
        if picture.ndim == 3:
            picture = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
        small = cv2.resize(picture, self._size[::-1], interpolation=cv2.INTER_AREA)
        return small if small.dtype == np.uint8 else cv2.convertScaleAbs(small)

    def _follow(self, previous: np.ndarray, current: np.ndarray) -> np.ndarray | None:
        """The flow back to the previous frame, or None at a cut."""
        flow = self._solver.calc(current, previous, None)  # type: ignore[call-overload]
        moved = self._warp(previous, flow)
        if _correlation(moved, current) < CUT_CORRELATION:
            return None
        blur_error = _error(cv2.blur(current, (15, 15)), current)
        camera, camera_error = self._camera_motion(previous, current, flow, blur_error)
        error = _error(moved, current) / np.minimum(camera_error, blur_error)
        belief = np.clip((DOUBTED_ERROR - error) / (DOUBTED_ERROR - BELIEVED_ERROR), 0, 1)
        return camera + (flow - camera) * cv2.merge([belief, belief])

    def _warp(self, picture: np.ndarray, flow: np.ndarray) -> np.ndarray:
        positions = self._positions + flow
        return cv2.remap(picture, positions, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)

    def _camera_motion(
        self, previous: np.ndarray, current: np.ndarray, flow: np.ndarray, blur_error: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The flow of the picture as a whole, which bare walls share, and its error."""
        still = np.zeros_like(flow), _error(previous, current)
        points, moves = (x[4::12, 4::12].copy().reshape(-1, 2) for x in (self._positions, flow))
        affine, _ = cv2.estimateAffine2D(points, points + moves, method=cv2.LMEDS)
        if affine is None:
            return still
        camera = cv2.transform(self._positions, affine - np.eye(2, 3))
        error = _error(self._warp(previous, camera), current)
        better = np.mean(error < BELIEVED_ERROR * np.minimum(still[1], blur_error))
        worse = np.mean(still[1] < BELIEVED_ERROR * error)
        return (camera, error) if better > MOVING_CAMERA_SHARE + 2 * worse else still

    def _move(self, flow: np.ndarray) -> Motion:
        in_cells = cv2.resize(flow, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) / 2
        border = MARGIN // NOISE_CELL
        padded = cv2.copyMakeBorder(in_cells, border, border, border, border, cv2.BORDER_REPLICATE)
        noise = _channels_first(self._noise.move(padded))
        return Motion(
            _channels_first(flow) * self._to_graph_units, noise, False, age=self._noise.age
        )
