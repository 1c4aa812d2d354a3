"""Where a photograph has detail, and where it has skin. Masks are at half size, from 0 to 1."""

import torch
import torch.nn.functional as F
from torch import Tensor

from calibration.hardware import constant

# Luma, then blue and red difference, as in BT.601.
_OPPONENTS = (0.299, 0.587, 0.114), (-0.169, -0.331, 0.5), (0.5, -0.419, -0.081)
DETAIL_CONTRAST = 0.035  # the local deviation of luma that counts as half detailed


def opponents(rgb: Tensor) -> Tensor:
    """From [N, 3, H, W] RGB to luma, blue difference and red difference."""
    return torch.einsum("oc,nchw->nohw", constant(_OPPONENTS, rgb.device), rgb).contiguous()


def _around(mask: Tensor, side: int) -> Tensor:
    return F.avg_pool2d(mask, side, 1, side // 2, count_include_pad=False)


def mean_under(matte: Tensor, values: Tensor) -> Tensor:
    """[N, C, 1, 1]: each picture's mean, weighted by a matte [N, 1, H, W] that may be empty."""
    return (values * matte).sum((2, 3), keepdim=True) / (matte.sum((2, 3), keepdim=True) + 1e-3)


def find_detail(photos: Tensor) -> Tensor:
    """[N, 1, H/2, W/2]: near 1 where luma has local contrast, and 0 where it is flat."""
    luma = opponents(F.avg_pool2d(photos, 2))[:, :1]
    variance = (_around(luma * luma, 5) - _around(luma, 5).square()).relu()
    return variance / (variance + DETAIL_CONTRAST**2)


def find_skin(photos: Tensor) -> Tensor:
    """What has the colour of skin, from the palest to the darkest. So has a beige wall."""
    luma, blue, red = opponents(F.avg_pool2d(photos, 2)).split(1, 1)
    shade = (luma / 0.5).clamp(0.45, 1)  # dark skin has the same hue, with less chroma
    blue, red = blue / shade, red / shade
    too_blue, too_red = blue - blue.clamp(-0.14, 0), red - red.clamp(0.04, 0.21)
    hue = torch.exp(-(too_blue.square() + too_red.square()) / 0.025**2)
    # Closing takes in the highlights, which have no colour.
    closed = -F.max_pool2d(-F.max_pool2d(F.avg_pool2d(hue, 2), 5, 1, 2), 5, 1, 2)
    return F.interpolate(closed, hue.shape[2:], mode="bilinear")


def near_detail(detail: Tensor) -> Tensor:
    """A face has features within reach of every point, and a wall has none."""
    nearby = F.interpolate(_around(F.avg_pool2d(detail, 4), 7), detail.shape[2:], mode="bilinear")
    return ((nearby - 0.08) / 0.17).clamp(0, 1)


def shaded(photos: Tensor, shading: Tensor, spared: Tensor) -> Tensor:
    """The photographs with light and shade laid over all that is not spared."""
    size = photos.shape[2:]
    free = F.interpolate((1 - _around(spared, 3)).relu(), size, mode="bilinear")
    contrast = photos[..., ::4, ::4].std((1, 2, 3), keepdim=True).clamp(min=0.1)
    return photos + F.interpolate(shading, size, mode="bicubic") * free * contrast
