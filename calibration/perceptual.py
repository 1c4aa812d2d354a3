"""The losses of the published methods. Each is relative to its target, so weights carry over."""

from torch import Tensor


def feature_loss(features: Tensor, wanted: Tensor) -> Tensor:
    wanted = wanted.detach().float()
    return (features.float() - wanted).square().mean() / (wanted.square().mean() + 1e-8)


def variation_loss(pictures: Tensor) -> Tensor:
    """Total variation."""
    return pictures.diff(dim=2).square().mean() + pictures.diff(dim=3).square().mean()
