"""Losses that pull pictures towards a style image's features and colours.

A batch is cut into `groups` of neighbours, and each group as a whole must be like its style image.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from calibration.data.regions import opponents
from calibration.hardware import constant

PRESENT_SHARE = 0.65  # of the newest batch, in the texture statistics
PLAINEST = 0.1  # of the usual statistics, so that a blank style image does not swamp the others


def rows_of(features: Tensor, groups: int = 1) -> Tensor:
    """For each group, one row for each position of each picture."""
    return features.permute(0, 2, 3, 1).reshape(groups, -1, features.shape[1])


def sample(rows: Tensor, count: int) -> Tensor:
    """At most `count` of [N, rows, C], drawn at random."""
    if rows.shape[1] <= count:
        return rows
    return rows.index_select(1, torch.randint(rows.shape[1], [count], device=rows.device))


def _moments(features: Tensor, groups: int = 1) -> Tensor:
    """The Gram matrices, with the mean as one more row."""
    rows = rows_of(features, groups)
    gram = (rows.mT @ rows).float() / rows.shape[1]
    return torch.cat([gram, rows.mean(1, keepdim=True, dtype=torch.float32)], 1)


def _mean_and_covariance(moments: Tensor) -> tuple[Tensor, Tensor]:
    mean = moments[:, -1:]
    return mean, moments[:, :-1] - mean.mT * mean


def _size(matrices: Tensor) -> Tensor:
    return torch.linalg.vector_norm(matrices, dim=(1, 2))


class TextureLoss(nn.Module):
    """Two distances from a style image's feature statistics.

    The first is half-whitened, which makes it close to the Wasserstein distance between Gaussians.
    The second is between Gram matrices. It sees only the strongest features, so it makes the marks
    bold, but fine patterns can fool it when it is alone.

    Both are measured on the last few batches together. On one small batch, chance differences
    dominate, and the cheapest way to shrink those is to paint timidly.
    """

    def __init__(self, features: Tensor) -> None:
        super().__init__()
        target = _moments(features)
        values, vectors = torch.linalg.eigh(_mean_and_covariance(target)[1][0].cpu())
        whitening = vectors * (values.relu() + 0.1 * values.mean()) ** -0.25
        self.target = nn.Buffer(target, persistent=False)
        self.whitening = nn.Buffer(whitening.to(features), persistent=False)
        self._least_spread = PLAINEST * float(values.sum()) + 1e-6
        self._least_gram = PLAINEST * float(_size(target[:, :-1])) + 1e-6
        self._recent: Tensor | None = None

    def forward(
        self, features: Tensor, groups: int = 1, paintings: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """`paintings` are features that give each group a target of its own."""
        moments = _moments(features, groups)
        target = self.target if paintings is None else _moments(paintings, groups)
        if paintings is None:
            present = moments.detach()
            if self._recent is None:
                self._recent = present.mean(0, keepdim=True)
            recent = self._recent.lerp(present, PRESENT_SHARE)
            self._recent.copy_(recent.mean(0, keepdim=True))  # in place, for a CUDA graph
            moments = moments + (recent - present)
        mean, covariance = _mean_and_covariance(moments)
        their_mean, their_covariance = _mean_and_covariance(target)
        gap = (covariance - their_covariance).to(features.dtype)
        whitened = (self.whitening.T @ gap @ self.whitening).float()
        squared = _size(mean - their_mean).square() + _size(whitened).square() / 4
        spread = their_covariance.diagonal(0, 1, 2).sum(1).clamp(min=self._least_spread)
        gram = _size((moments - target)[:, :-1]) / _size(target[:, :-1]).clamp(min=self._least_gram)
        return (squared / spread + 1e-12).sqrt().mean(), gram.mean()


@torch.no_grad()
def _nearest(rows: Tensor, candidates: Tensor) -> Tensor:
    """For each row, the index of the candidate most like it, shaped for `gather`."""
    if rows.is_cuda:
        best = (rows @ candidates.mT).argmax(2)
    else:  # several times faster than argmax here: one pooling window spans all the candidates
        scores = (candidates @ rows.mT).mT[..., None]
        best = F.max_pool2d_with_indices(scores, (candidates.shape[1], 1))[1].flatten(1)
    return best[..., None].expand(-1, -1, rows.shape[2])


class MotifLoss(nn.Module):
    """Each feature must be near one of the style image's, and all of those must be used."""

    def __init__(self, features: Tensor) -> None:
        super().__init__()
        rows = sample(rows_of(features), 16384)
        self.centre = nn.Buffer(rows.mean(1), persistent=False)
        self.motifs = nn.Buffer(F.normalize(rows - self.centre, dim=2), persistent=False)

    def _directions(self, features: Tensor, groups: int, count: int) -> Tensor:
        return F.normalize(sample(rows_of(features, groups), count) - self.centre, dim=2)

    def forward(self, features: Tensor, groups: int = 1, paintings: Tensor | None = None) -> Tensor:
        ours = self._directions(features, groups, 768)
        if paintings is None:
            theirs = sample(self.motifs, 2048).expand(groups, -1, -1)
        else:
            theirs = self._directions(paintings, groups, 2048)
        wanted = sample(theirs, 512)
        likeness = (ours * theirs.gather(1, _nearest(ours, theirs))).float().sum(2).mean()
        coverage = (ours.gather(1, _nearest(wanted, ours)) * wanted).float().sum(2).mean()
        return 1 - (likeness + coverage) / 2


def palette_loss(painted: Tensor, paintings: Tensor, groups: int = 1) -> Tensor:
    """Sliced Wasserstein distance from the style's colours, or from each group's own."""
    directions = F.normalize(torch.randn(16, 3, device=painted.device))
    directions = directions * constant((1, 2, 2), painted.device)
    pools = [
        rows_of(opponents(F.avg_pool2d(batch, 2)), count)
        for batch, count in ((painted, groups), (paintings, len(paintings)))
    ]
    count = min(2048, *(pool.shape[1] for pool in pools))
    ours, theirs = ((directions @ sample(pool, count).mT).sort().values for pool in pools)
    return ((ours - theirs).square().mean((1, 2)) + 1e-12).sqrt().mean()
