"""The Fréchet Inception distance between two sets of pictures."""

from collections.abc import Iterable
from itertools import islice

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from calibration.hardware import fast_dtype, training_device
from calibration.pretrained.inception import pretrained
from engines.networks.published.inception import Inception
from engines.tensors import to_batch

SIDE, BATCH = 299, 8


class FidFeatures:
    """Gathers 2,048 numbers for each picture, which may be of any size."""

    def __init__(self) -> None:
        self._kind = training_device(), fast_dtype(training_device())
        self._inception = pretrained(Inception()).to(*self._kind)
        self._inception.to(memory_format=torch.channels_last)

    def __call__(self, pictures: Iterable[np.ndarray]) -> Tensor:
        resized = (
            F.interpolate(to_batch([picture]) / 255, SIDE, mode="bilinear", antialias=True)
            for picture in pictures
        )
        rows = []
        while batch := list(islice(resized, BATCH)):
            rgb = torch.cat(batch).to(*self._kind, memory_format=torch.channels_last)
            rows.append(self._inception(rgb).cpu())
        return torch.cat(rows)


def frechet_distance(ours: Tensor, theirs: Tensor) -> float:
    """Of two sets of rows. With few rows it runs high, so compare only sets of the same sizes."""
    a, b = ((x.double() - x.double().mean(0)) / (len(x) - 1) ** 0.5 for x in (ours, theirs))
    a, b = (torch.linalg.qr(x, "r").R for x in (a, b))  # the same covariances, in fewer rows
    # The trace of the root of the two covariances' product, without forming either.
    overlap = torch.linalg.svdvals(a @ b.T).sum()
    apart = (ours.double().mean(0) - theirs.double().mean(0)).square().sum()
    return float(apart + a.square().sum() + b.square().sum() - 2 * overlap)
