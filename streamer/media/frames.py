"""Between FFmpeg's frames and upright 8-bit 4:2:0 planes with known colours."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

import cv2
import numpy as np
from av import VideoFrame
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc, VideoReformatter

from engines.colour import YuvCoding

# Matrix codes of ITU-T H.273, and the weights of red and blue in luma that they stand for.
BT709, BT470BG, SMPTE170M = 1, 5, 6
LUMA_WEIGHTS = {BT709: (0.2126, 0.0722), BT470BG: (0.299, 0.114), SMPTE170M: (0.299, 0.114)}
UNSPECIFIED = 2  # in all three of its tables
UNTAGGED = (0, UNSPECIFIED, 3)  # for primaries and transfer; 0 and 3 are reserved
HDR_TRANSFERS = (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)
PLANAR_420 = ("yuv420p", "yuvj420p")

Resize = Callable[[int, int], tuple[int, int]]  # from the upright width and height to new ones


@dataclass(frozen=True)
class Frame:
    planes: list[np.ndarray]
    pts: int  # in the stream's time base, like `duration`
    duration: int


@dataclass(frozen=True)
class ColourTags:
    matrix: int = BT709
    primaries: int = ColorPrimaries.BT709
    transfer: int = ColorTrc.BT709
    full_range: bool = False

    @property
    def range(self) -> ColorRange:
        return ColorRange.JPEG if self.full_range else ColorRange.MPEG

    @property
    def coding(self) -> YuvCoding:
        return YuvCoding(*LUMA_WEIGHTS[self.matrix], self.full_range)


@dataclass(frozen=True)
class VideoShape:
    """What stays the same through a video, once its frames are upright."""

    width: int
    height: int
    pixel_aspect: Fraction
    colours: ColourTags
    time_base: Fraction
    rate: Fraction  # nominal; timestamps decide when frames show

    @property
    def even_size(self) -> tuple[int, int]:
        return self.width + self.width % 2, self.height + self.height % 2


def _is_wide(frame: VideoFrame) -> bool:
    return frame.color_trc in HDR_TRANSFERS or frame.color_primaries == ColorPrimaries.BT2020


def _is_rgb(frame: VideoFrame) -> bool:
    return frame.format.is_rgb or frame.format.has_palette


def _is_full_range(frame: VideoFrame) -> bool:
    return frame.color_range == ColorRange.JPEG or frame.format.name.startswith("yuvj")


def _players_matrix(frame: VideoFrame) -> int:
    """Players take untagged video for BT.709 if it is HD, and otherwise for BT.601."""
    return BT709 if frame.width >= 1280 or frame.height > 576 else SMPTE170M


def _output_colours(frame: VideoFrame) -> ColourTags:
    """The source's own where the styles can paint in them, and otherwise BT.709."""
    matrix = _players_matrix(frame) if frame.colorspace == UNSPECIFIED else frame.colorspace
    if _is_wide(frame) or _is_rgb(frame) or matrix not in LUMA_WEIGHTS:
        return ColourTags()
    primaries, transfer = (
        1 if tag in UNTAGGED else tag for tag in (frame.color_primaries, frame.color_trc)
    )
    return ColourTags(matrix, primaries, transfer, _is_full_range(frame))


def planes_of(frame: VideoFrame) -> list[np.ndarray]:
    """Views of the frame's own memory."""
    return [
        np.frombuffer(memoryview(plane), np.uint8).reshape(plane.height, -1)[:, : plane.width]
        for plane in frame.planes
    ]


def to_rgb(planes: list[np.ndarray], coding: YuvCoding) -> np.ndarray:
    size = planes[0].shape[::-1]
    yuv = cv2.merge(
        [cv2.resize(plane, size, interpolation=cv2.INTER_CUBIC) for plane in planes[:3]]
    )
    return cv2.transform(yuv, coding.matrices[1] * 255)


def to_picture(frame: Frame, shape: VideoShape) -> VideoFrame:
    """For an encoder, with odd sides padded."""
    picture = VideoFrame(*shape.even_size, "yuv420p")
    for target, plane in zip(planes_of(picture), frame.planes, strict=True):
        missing = np.subtract(target.shape, plane.shape)
        target[:] = np.pad(plane, [(0, n) for n in missing], "edge") if missing.any() else plane
    picture.pts, picture.time_base = frame.pts, shape.time_base
    return picture


class FrameConverter:
    """Brings every frame to one size and the first one's colours, and turns it upright."""

    def __init__(self, first: VideoFrame, resize: Resize | None = None) -> None:
        self.colours = _output_colours(first)
        self._untagged_matrix = _players_matrix(first)
        self._reformatter = VideoReformatter()
        # A stored pixel (x, y) is shown at (a·x + c·y, b·x + d·y).
        display = first.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = np.frombuffer(bytes(display), np.int32)[:5] if display else (1, 0, 0, 0, 1)
        self.transposed = bool(abs(b) > abs(a))
        down, across = (b, c) if self.transposed else (d, a)
        self._flips = np.s_[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1]
        upright = (first.height, first.width) if self.transposed else (first.width, first.height)
        self.size = resize(*upright) if resize else upright
        self._stored_size = self.size[::-1] if self.transposed else self.size

    def __call__(self, frame: VideoFrame) -> list[np.ndarray]:
        return [
            np.ascontiguousarray((plane.T if self.transposed else plane)[self._flips])
            for plane in planes_of(self._standardised(frame))
        ]

    def _standardised(self, frame: VideoFrame) -> VideoFrame:
        colours, wide = self.colours, _is_wide(frame)
        if frame.colorspace == UNSPECIFIED and not _is_rgb(frame):
            frame.colorspace = self._untagged_matrix
        if (
            frame.format.name in PLANAR_420
            and (frame.width, frame.height) == self._stored_size
            and (frame.colorspace, _is_full_range(frame)) == (colours.matrix, colours.full_range)
            and not wide
        ):
            return frame
        return self._reformatter.reformat(
            frame,
            *self._stored_size,
            format="yuv420p",
            interpolation="BICUBIC",
            dst_colorspace=Colorspace.ITU709 if colours.matrix == BT709 else Colorspace.ITU601,
            dst_color_range=colours.range,
            dst_color_trc=colours.transfer if wide else None,
            dst_color_primaries=colours.primaries if wide else None,
        )
