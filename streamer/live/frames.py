"""What travels through a live session. Times are on the monotonic clock."""

from dataclasses import dataclass
from fractions import Fraction

import cv2
import numpy as np

from engines.colour import YuvCoding
from streamer.media.frames import BT470BG, LUMA_WEIGHTS, ColourTags, VideoShape

COLOURS = ColourTags()  # BT.709 in limited range, as streaming services expect
WEBCAM_CODING = YuvCoding(*LUMA_WEIGHTS[BT470BG])
JPEG_CODING = YuvCoding(*LUMA_WEIGHTS[BT470BG], full_range=True)
SAMPLE_RATE = 48000
CARD_YUV = 38, 131, 128

Planes = list[np.ndarray]


@dataclass(frozen=True)
class Picture:
    """A live frame, as YUV 4:2:0 planes."""

    planes: Planes
    seconds: float  # when it happened, which keeps it in step with the sound
    arrived: float | None  # when it was captured; None for the blank card
    unpainted: Planes | None = None  # for the studio alone
    position: float = 0  # seconds since the source was opened, or last began again


@dataclass(frozen=True)
class Sound:
    """A block of samples, and its time."""

    samples: np.ndarray  # 2×N float32
    seconds: float


def live_shape(width: int, height: int, rate: Fraction) -> VideoShape:
    """The shape of a session's video: square pixels, and a tick for each frame."""
    return VideoShape(width, height, Fraction(1), COLOURS, 1 / rate, rate)


def blank_card(shape: VideoShape) -> Planes:
    """A plain frame, to go out when there is no stylized one."""
    sizes = [(shape.height, shape.width), *[(shape.height // 2, shape.width // 2)] * 2]
    return [np.full(size, level, np.uint8) for size, level in zip(sizes, CARD_YUV, strict=True)]


def recode(planes: Planes, old: YuvCoding, new: YuvCoding) -> Planes:
    """The same colours in another matrix or range. FFmpeg's scaler would go by way of RGB."""
    if old == new:
        return planes
    luma, blue, red = planes
    change = (new.matrices[0] @ np.vstack([old.matrices[1], [0, 0, 0, 1]])).tolist()

    def from_chroma(row: list[float], depth: int) -> np.ndarray:
        return cv2.addWeighted(blue, row[1], red, row[2], row[3], dtype=depth)

    # Grey stays grey, so the new chroma does not depend on the old luma.
    shift = cv2.resize(
        from_chroma(change[0], cv2.CV_16S), luma.shape[::-1], interpolation=cv2.INTER_NEAREST
    )
    luma = cv2.addWeighted(luma, change[0][0], shift, 1, 0, dtype=cv2.CV_8U)
    return [luma, *(from_chroma(row, cv2.CV_8U) for row in change[1:])]
