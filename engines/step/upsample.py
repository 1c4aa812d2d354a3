"""From the stylized size to the frame's, with the source's fine detail and the strength."""

import torch.nn.functional as F
from torch import Tensor

from engines.resample import Resampler, local_mean

# The source's detail has its sensor noise too, so it is added only on a strong edge that the
# stylized frame follows closely: by a variance in levels², and a squared correlation.
EDGE_VARIANCE, LOOSE_FIT, CLOSE_FIT = 150.0, 0.5, 0.9


def _around(rows: Tensor) -> Tensor:
    """Local means at a quarter size, from every other row of a picture."""
    return local_mean(F.avg_pool2d(rows, (2, 4)), 3)


def detail_gain(stylized: Tensor, small: Tensor) -> Tensor:
    """[1, 1, h/4, w/4], from 0 to 1: the share of the source's fine detail to add, by a regression.

    Both inputs are luma, [1, 1, h, w] in 8-bit levels.
    """
    theirs, ours = small[:, :, ::2], stylized[:, :, ::2]
    their_mean, our_mean = _around(theirs), _around(ours)
    variance = _around(theirs * theirs) - their_mean * their_mean
    covariance = _around(theirs * ours) - their_mean * our_mean
    own_variance = _around(ours * ours) - our_mean * our_mean
    fit = covariance * covariance / (variance * own_variance).clamp(min=1)
    gain = (covariance / (variance + EDGE_VARIANCE)).clamp(0, 1)
    return gain * ((fit - LOOSE_FIT) / (CLOSE_FIT - LOOSE_FIT)).clamp(0, 1)


class GuidedUpsampler:
    """Enlarges stylized planes. Where their luma follows an edge, the source's detail is added."""

    def __init__(self, resample: Resampler, frame_resample: Resampler) -> None:
        """The second resampler is for pictures of the frame's size."""
        self._resample, self._frame_resample = resample, frame_resample

    def __call__(
        self, stylized: list[Tensor], small: Tensor, source: list[Tensor], strengths: Tensor
    ) -> list[Tensor]:
        """Return `source + strength × (enlarged - source)`, for Y, U and V in 8-bit levels.

        `stylized` has those planes, [1, 1, h, w], and `small` is the source's luma at that size.
        `strengths` is [2]: for luma, and for chroma.
        """
        luma_strength, chroma_strength = strengths.split(1)
        if small is source[0]:  # a proxy, which has no finer detail
            luma = self._mixed(stylized[0], small, luma_strength)
        else:
            luma = self._luma(stylized[0], small, source[0], luma_strength)
        return [luma, *(self._mixed(stylized[n], source[n], chroma_strength) for n in (1, 2))]

    def _mixed(self, stylized: Tensor, source: Tensor, strength: Tensor) -> Tensor:
        return source + strength * (self._frame_resample.like(stylized, source) - source)

    def _luma(self, stylized: Tensor, small: Tensor, full: Tensor, strength: Tensor) -> Tensor:
        """enlarged = up(stylized - gain × small) + up(gain) × full."""
        gain = detail_gain(stylized, small)
        rest = strength * (stylized - self._resample.like(gain, small) * small)
        source_share = self._frame_resample.like(1 + strength * (gain - 1), full)
        return self._frame_resample.like(rest, full, "lanczos") + source_share * full
