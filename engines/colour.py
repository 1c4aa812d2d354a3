"""How 8-bit Y, U and V values stand for RGB."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class YuvCoding:
    """A colour matrix and a range, limited (16 to 235) or full."""

    red_weight: float = 0.2126  # in luma; the defaults are BT.709's
    blue_weight: float = 0.0722
    full_range: bool = False

    @property
    def black(self) -> int:
        """The level of luma."""
        return 0 if self.full_range else 16

    @cached_property
    def matrices(self) -> np.ndarray:
        """Two 3×4 affine maps: RGB in 0..1 to YUV in 0..255, and back."""
        luma = np.array([self.red_weight, 1 - self.red_weight - self.blue_weight, self.blue_weight])
        luma_span, chroma_span = (255, 255) if self.full_range else (219, 224)
        to_yuv = np.eye(4)
        to_yuv[0, :3] = luma * luma_span
        to_yuv[1, :3] = ([0, 0, 1] - luma) * chroma_span / (2 - 2 * self.blue_weight)
        to_yuv[2, :3] = ([1, 0, 0] - luma) * chroma_span / (2 - 2 * self.red_weight)
        to_yuv[:3, 3] = self.black, 128, 128
        return np.stack([to_yuv[:3], np.linalg.inv(to_yuv)[:3]]).astype(np.float32)
