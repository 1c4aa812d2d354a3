"""The region's mask, in the step: finding people, steadying them, and fitting a mask to edges."""

import math

import torch
from torch import Tensor, nn

from engines.layout import Layout
from engines.networks.segmenter import load_segmenter
from engines.resample import Resampler, local_mean
from engines.temporal.warp import warp

SEGMENTED_AREA = 256 * 160
EDGE_WINDOW, EDGE_VARIANCE = 3, 40.0  # in cells of 2×2 at the flow's size, and levels²
SURE = 0.18  # a probability this far from a half is wholly inside, or wholly outside
STEADYING = 0.8  # the previous frame's share, where it and this one nearly agree


class PersonSegmenter(nn.Module):
    """The segmenter, and the `size` at which it sees frames of this layout."""

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        shape = math.sqrt(min(max(layout.width / layout.height, 0.5), 2))
        rows, columns = (round(SEGMENTED_AREA**0.5 * x / 32) * 32 for x in (1 / shape, shape))
        self.size, self.network = (rows, columns), load_segmenter()


def steadied(probability: Tensor, previous: Tensor, flow: Tensor, cut: Tensor) -> Tensor:
    """Blend in the warped previous probability, unless it disagrees. Both are [1, 1, H, W]."""
    change = warp(previous, flow) - probability
    return probability + STEADYING * (1 - cut) * (1 - change * change) * change


class MaskRefiner:
    """Makes masks from 0 to 1, one at the size of each of the frame's planes."""

    def __init__(self, resample: Resampler, frame_resample: Resampler) -> None:
        """The second resampler is for pictures of the frame's size."""
        self._resample, self._frame_resample = resample, frame_resample

    def _along_edges(self, mask: Tensor, luma: Tensor) -> Tensor:
        """A guided filter, from the mask's size to the luma's."""
        guide = self._resample.like(luma, mask, "area")
        moments = torch.cat([guide, mask, guide * guide, guide * mask], 1)
        mean, mask_mean, square, product = local_mean(moments, EDGE_WINDOW, 2).split(1, 1)
        gain = (product - mean * mask_mean) / (square - mean * mean + EDGE_VARIANCE)
        line = local_mean(torch.cat([gain, mask_mean - gain * mean], 1), EDGE_WINDOW)
        gain, bias = self._resample.like(line, luma).split(1, 1)
        return gain * luma + bias

    def of_probability(
        self, probability: Tensor, luma: Tensor, planes: list[Tensor]
    ) -> list[Tensor]:
        """`probability` is [1, 1, h, w], and `luma` is the frame's, shrunk, in 8-bit levels."""
        fitted = (self._along_edges(probability, luma) - (0.5 - SURE)) / (2 * SURE)
        return [self._frame_resample.like(fitted, plane).clamp(0, 1) for plane in planes]

    def feathered(
        self, mask: Tensor, flow: Tensor, luma: Tensor, planes: list[Tensor]
    ) -> list[Tensor]:
        """A user's mask, of the frame's size, softened on the inside only."""
        small = self._frame_resample.like(mask, flow, "area")
        inner = (2 * self._along_edges(small, luma) - self._resample.like(small, luma)).relu()
        # A part too small to survive the filter would vanish, and it was asked for.
        soft = self._frame_resample.like(inner, mask).maximum(mask / 4).minimum(mask)
        return [self._frame_resample.like(soft, plane, "area") for plane in planes]
