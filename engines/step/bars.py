"""Black bars round a picture, which stay black and have no say in how the picture is stylized.

The bars are filled with the picture's reflection before stylizing, and put back afterwards. So the
engine's shapes stay the same, and bars can come and go.
"""

from typing import NamedTuple

import cv2
import numpy as np

from engines.arrays import Planes

# In 8-bit levels above black.
BLACK, LIT = 3, 6
RINGING = 24  # compression leaves this much in a bar; anything brighter is a subtitle or a logo
SAMPLES = 64  # along each line
THINNEST, BLURRED_LINES, PLATEAU_LINES = 2, 2, 10
LIT_SHARE = 0.4  # of the line that ends a bar
BLACK_SHARE = 0.8  # of a bar, which leaves room for subtitles


class Bars(NamedTuple):
    """Their depths, in pixels."""

    top: int = 0
    bottom: int = 0
    left: int = 0
    right: int = 0


def _brightness(pixels: np.ndarray) -> np.ndarray:
    return np.maximum.reduce(cv2.split(pixels)) if pixels.ndim == 3 else pixels


def _is_black(lines: np.ndarray) -> bool:
    return not lines.size or bool((lines <= BLACK).mean() >= BLACK_SHARE)


def _depth(lines: np.ndarray) -> int:
    """Of a bar in the first rows. It must end in a straight step, which a dark scene does not."""
    means = lines.mean(1)
    depth = int(np.argmax(means > BLACK))
    if not THINNEST <= depth < len(lines) / 2 - BLURRED_LINES:
        return 0
    edge = depth + BLURRED_LINES
    if (lines[edge] > LIT).mean() < LIT_SHARE:
        return 0
    return depth if 2 * means[edge] > means[edge : edge + PLATEAU_LINES].max() else 0


def _pair(lines: np.ndarray, held: tuple[int, int]) -> tuple[int, int]:
    """The bars in the first and last rows. Those `held` last for as long as they stay black."""

    def are_black(first: int, last: int) -> bool:
        return _is_black(lines[:first]) and _is_black(lines[::-1][:last])

    held = held if are_black(*held) else (0, 0)
    first, last = _depth(lines), _depth(lines[::-1])
    # Where the picture is dark at one edge, or a subtitle is in one bar, the other bar tells.
    first, last = first or last, last or first
    if abs(first - last) > 2 * BLURRED_LINES and are_black(deeper := max(first, last), deeper):
        first = last = deeper
    deeper_than_held = max(first - held[0], last - held[1]) > BLURRED_LINES or not any(held)
    return (first, last) if deeper_than_held and are_black(first, last) else held


class BarFinder:
    """Follows the bars of one stream of frames."""

    def __init__(self, black: int) -> None:
        self._black, self.bars = black, Bars()

    def _rows(self, plane: np.ndarray, held: tuple[int, int]) -> tuple[int, int]:
        samples = plane[:, :: max(plane.shape[1] // SAMPLES, 1)]
        if np.median(samples[[0, -1]]) > self._black + BLACK:  # nearly every frame ends here
            return 0, 0
        return _pair(_brightness(samples).astype(np.float32) - self._black, held)

    def __call__(self, planes: Planes) -> Bars:
        plane, held = planes[0], self.bars
        top, bottom = self._rows(plane, held[:2])
        # One pair of bars must not count in the other's edges.
        left, right = self._rows(plane[top : len(plane) - bottom].swapaxes(0, 1), held[2:])
        if left:
            top, bottom = self._rows(plane[:, left:-right], held[:2])
        self.bars = Bars(top, bottom, left, right)
        return self.bars


def _in_plane(bars: Bars, plane: np.ndarray, luma: np.ndarray) -> Bars:
    """A chroma sample that straddles a bar's edge belongs to the bar."""
    step = 1 if plane.shape == luma.shape else 2
    ends = ((side - depth) // step for side, depth in zip(luma.shape, bars[1::2], strict=False))
    bottom, right = (
        side - end if depth else 0
        for side, end, depth in zip(plane.shape, ends, bars[1::2], strict=False)
    )
    return Bars(-(-bars.top // step), bottom, -(-bars.left // step), right)


def _strips(bars: Bars, plane: np.ndarray) -> list[tuple[slice, slice]]:
    (rows, columns), (top, bottom, left, right) = plane.shape[:2], bars
    down, across = slice(0, rows), slice(0, columns)
    ends = [(slice(0, top), across), (slice(rows - bottom, rows), across)]
    return [*ends, (down, slice(0, left)), (down, slice(columns - right, columns))]


def _copy_in_bars(source: Planes, targets: Planes, bars: Bars, black: int, *, bright: bool) -> None:
    """Copy either what is `bright` in the source's bars, or all the rest of them."""
    luma, limit = source[0], black + RINGING
    plain = all(luma[strip].max(initial=0) <= limit for strip in _strips(bars, luma))
    if plain and bright:
        return
    for plane, target in zip(source, targets, strict=True):
        step = 1 if plane.shape == luma.shape else 2
        for strip in _strips(_in_plane(bars, plane, luma), plane):
            if plain:
                target[strip] = plane[strip]
            elif plane[strip].size:
                under = luma[tuple(slice(step * s.start, step * s.stop) for s in strip)]
                # A chroma sample is bright only if all its pixels are.
                darkest = cv2.erode(_brightness(under), np.ones((step, step)), anchor=(0, 0))
                chosen = (darkest[::step, ::step] > limit) == bright
                cv2.copyTo(plane[strip], chosen.view(np.uint8), target[strip])


def fill_bars(source: Planes, bars: Bars, black: int) -> list[np.ndarray]:
    """New planes, with the picture reflected into the bars. `black` is luma's level."""
    filled = []
    for plane in source:
        top, bottom, left, right = depths = _in_plane(bars, plane, source[0])
        picture = plane[top : plane.shape[0] - bottom, left : plane.shape[1] - right]
        filled.append(cv2.copyMakeBorder(picture, *depths, cv2.BORDER_REFLECT))
    _copy_in_bars(source, filled, bars, black, bright=True)
    return filled


def restore_bars(source: Planes, painted: Planes, bars: Bars, black: int) -> None:
    """In place. What is bright in a bar stays stylized."""
    _copy_in_bars(source, painted, bars, black, bright=False)
