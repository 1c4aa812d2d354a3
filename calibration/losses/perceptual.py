"""The losses of the published methods. Each is relative to its target, so weights carry over."""

from collections.abc import Iterable

import torch
import torch.nn.functional as F
from torch import Tensor

from engines.networks.generator import deviation_and_mean
from engines.networks.published.transforms import gram


def feature_loss(features: Tensor, wanted: Tensor) -> Tensor:
    """The mean squared error, as a share of the wanted features' mean square."""
    wanted = wanted.detach().float()
    return (features.float() - wanted).square().mean() / (wanted.square().mean() + 1e-8)


def mean_of(losses: Iterable[Tensor]) -> Tensor:
    """The mean of several scalar losses."""
    return torch.stack(list(losses)).mean()


def gram_loss(ours: Iterable[Tensor], theirs: Iterable[Tensor]) -> Tensor:
    """Between the features of several layers."""
    return mean_of(feature_loss(gram(a), gram(b)) for a, b in zip(ours, theirs, strict=True))


def statistics_loss(ours: Iterable[Tensor], theirs: Iterable[Tensor]) -> Tensor:
    """Likewise, by each channel's mean and deviation."""
    pairs = zip(ours, theirs, strict=True)
    return mean_of(feature_loss(*map(deviation_and_mean, pair)) for pair in pairs)


def variation_loss(pictures: Tensor) -> Tensor:
    """Total variation."""
    return pictures.diff(dim=2).square().mean() + pictures.diff(dim=3).square().mean()


def range_loss(pictures: Tensor) -> Tensor:
    """What would be clipped."""
    return (pictures - pictures.detach().clamp(0, 1)).abs().mean()


def sampled(mean: Tensor, log_variance: Tensor) -> Tensor:
    """A draw from this Gaussian, by the reparameterisation trick."""
    return mean + torch.randn_like(mean) * (log_variance / 2).exp()


def kl_loss(mean: Tensor, log_variance: Tensor) -> Tensor:
    """Of each row's Gaussian from the standard one, in nats."""
    return (mean.square() + log_variance.exp() - log_variance - 1).sum(1).mean() / 2


def laplacian(pictures: Tensor) -> Tensor:
    """Of the sum of the colours, pooled over 4×4 pixels, as in Li's Lapstyle (2017)."""
    x = F.avg_pool2d(pictures.sum(1, keepdim=True), 4)
    return x.diff(2, 2)[..., 1:-1] + x.diff(2, 3)[..., 1:-1, :]
