"""The shapes that a step is built for. Needs no torch."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from engines.errors import StreamerError, UsageError

WORKING_AREA = 640 * 360  # with a brush of 1
MARGIN = 8  # working pixels of reflection round the frame, which hide the zero padding
SHORTEST_SIDE = 32  # in working pixels
MAX_SIDE = 8192
FINEST_BRUSH, BOLDEST_BRUSH = 0.5, 2.0
BRUSHES_PER_OCTAVE = 4  # each brush needs an engine of its own, so there are few
FAST, BEST = QUALITIES = "fast", "best"

Pixels = Literal["yuv420", "rgb", "deep"]  # the last is YUV 4:4:4, in floats from 0 to 255
Size = tuple[int, int]  # rows, columns


def check_size(width: int, height: int) -> None:
    """Refuse a frame with a side of 0, or of over MAX_SIDE pixels."""
    if not (0 < width <= MAX_SIDE and 0 < height <= MAX_SIDE):
        raise StreamerError(f"cannot paint {width}x{height}: sides must be 1 to {MAX_SIDE} pixels")


def nearest_brush(brush: float) -> float:
    """The nearest of the few brush sizes for which engines are built."""
    if not FINEST_BRUSH <= brush <= BOLDEST_BRUSH:
        raise UsageError(f"brush must be from {FINEST_BRUSH} to {BOLDEST_BRUSH:g}, not {brush}")
    return 2 ** (round(math.log2(brush) * BRUSHES_PER_OCTAVE) / BRUSHES_PER_OCTAVE)


@dataclass(frozen=True)
class Layout:
    """A frame's size and pixels, and the sizes at which the step works on it."""

    width: int
    height: int
    pixels: Pixels
    brush: float = 1.0
    quality: str = FAST
    assisted: bool = False  # whether OpenCV estimates the motion, as is faster on a CPU
    drawn: bool = False  # whether a style is a drawn look, which works on every frame, in one pass
    proxied: bool = False  # whether the host shrinks each frame to this size, and enlarges it again

    def __post_init__(self) -> None:
        check_size(self.width, self.height)

    @property
    def has_inbetweens(self) -> bool:
        """Whether calm frames may do without the generator. A GPU has no need to."""
        return self.assisted and self.quality == FAST and not self.drawn

    @property
    def working_size(self) -> Size:
        """The generator's size. Its area is fixed, so strokes scale with the frame."""
        if self.proxied:
            return self.height // self.passes, self.width // self.passes
        scale = math.sqrt(WORKING_AREA / (self.width * self.height)) / self.brush
        longest = WORKING_AREA / self.brush**2 / SHORTEST_SIDE  # a thin strip is squeezed
        sides = (min(max(n * scale, SHORTEST_SIDE), longest) for n in (self.height, self.width))
        rows, columns = (round(side / 8) * 8 for side in sides)
        return rows, columns

    @property
    def proxy(self) -> "Layout":
        """At the stylized size, where that is quicker. Frames of one shape then share an engine."""
        rows, columns = self.stylized_size
        larger = self.height > rows and self.width > columns
        usual = self.quality == FAST or self.passes == 2  # a proxy's passes follow from its quality
        if larger and usual and self.assisted and self.pixels != "deep" and not self.drawn:
            return replace(self, width=columns, height=rows, proxied=True)
        return self

    @property
    def subsampled(self) -> bool:
        """Whether chroma has half the size of luma. Strokes are finer than a proxy's half."""
        return self.pixels == "yuv420" and not self.proxied

    @property
    def passes(self) -> int:
        """At best quality a finer brush goes over the first, if the frame is large enough."""
        shows_more = self.proxied or self.width * self.height > 1.25 * math.prod(self.working_size)
        return 2 if self.quality == BEST and shows_more and not self.drawn else 1

    @property
    def stylized_size(self) -> Size:
        """The size of the stylized frame and its history, before it is enlarged to the frame's."""
        rows, columns = self.working_size
        return rows * self.passes, columns * self.passes

    @property
    def flow_size(self) -> Size:
        rows, columns = self.working_size
        return rows // 2, columns // 2

    @property
    def plane_type(self) -> str:
        return "float32" if self.pixels == "deep" else "uint8"

    @property
    def plane_shapes(self) -> dict[str, tuple[int, ...]]:
        if self.pixels == "rgb":
            return {"rgb": (1, self.height, self.width, 3)}
        if not self.subsampled:
            return dict.fromkeys("yuv", (1, 1, self.height, self.width))
        chroma = (1, 1, (self.height + 1) // 2, (self.width + 1) // 2)
        return {"y": (1, 1, self.height, self.width), "u": chroma, "v": chroma}

    @property
    def result_shapes(self) -> dict[str, tuple[int, ...]]:
        """The planes that the step returns. A proxy's last says where the source's detail shows."""
        detail = {"detail": (1, 1, self.height // 4, self.width // 4)}
        return self.plane_shapes | (detail if self.proxied else {})
