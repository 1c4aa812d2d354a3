"""The Fréchet Inception distance between two sets of pictures."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from calibration.crops import to_batch
from calibration.inception import Inception

BATCH = 8


def features_of(pictures: Sequence[np.ndarray], inception: Inception) -> Tensor:
    """They must be of one size."""
    batches = (pictures[start : start + BATCH] for start in range(0, len(pictures), BATCH))
    return torch.cat([inception(to_batch(batch) / 255) for batch in batches])


def frechet_distance(ours: Tensor, theirs: Tensor) -> float:
    """Of two sets of rows. With few rows it runs high, so compare only sets of the same sizes."""
    a, b = ((x.double() - x.double().mean(0)) / (len(x) - 1) ** 0.5 for x in (ours, theirs))
    a, b = (torch.linalg.qr(x, "r").R for x in (a, b))  # the same covariances, in fewer rows
    # The trace of the root of the two covariances' product, without forming either.
    overlap = torch.linalg.svdvals(a @ b.T).sum()
    apart = (ours.double().mean(0) - theirs.double().mean(0)).square().sum()
    return float(apart + a.square().sum() + b.square().sum() - 2 * overlap)
