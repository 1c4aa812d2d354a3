"""Losses that pull a picture towards a painting, or hold it to its source."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from calibration.regions import opponents

PRESENT_SHARE = 0.65  # of the newest batch, in the texture statistics


def _rows(features: Tensor) -> Tensor:
    """One row for each position of each picture."""
    return features.permute(0, 2, 3, 1).flatten(0, 2)


def _sample(rows: Tensor, count: int) -> Tensor:
    if len(rows) <= count:
        return rows
    return rows.index_select(0, torch.randint(len(rows), [count], device=rows.device))


def _moments(features: Tensor) -> Tensor:
    """The Gram matrix, with the mean as one more row."""
    rows = _rows(features)
    return torch.cat([(rows.T @ rows).float() / len(rows), rows.mean(0, keepdim=True).float()])


def _mean_and_covariance(moments: Tensor) -> tuple[Tensor, Tensor]:
    mean = moments[-1]
    return mean, moments[:-1] - mean.outer(mean)


class TextureLoss(nn.Module):
    """Two distances from a painting's feature statistics.

    The first is half-whitened, which makes it close to the Wasserstein distance between Gaussians.
    The second is between Gram matrices. It sees only the strongest features, so it makes the marks
    bold, but fine patterns can fool it when it is alone.

    Both are measured on the last few batches together. On one small batch, chance differences
    dominate, and the cheapest way to shrink those is to paint timidly.
    """

    def __init__(self, features: Tensor) -> None:
        super().__init__()
        target = _moments(features)
        values, vectors = torch.linalg.eigh(_mean_and_covariance(target)[1])
        whitening = vectors * (values.relu() + 0.1 * values.mean()) ** -0.25
        self.target = nn.Buffer(target, persistent=False)
        self.whitening = nn.Buffer(whitening.to(features.dtype), persistent=False)
        self._recent: Tensor | None = None

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        present = _moments(features)
        past = present if self._recent is None else self._recent
        self._recent = past.lerp(present, PRESENT_SHARE).detach()
        moments = present + (self._recent - present.detach())
        mean, covariance = _mean_and_covariance(moments)
        their_mean, their_covariance = _mean_and_covariance(self.target)
        gap = (covariance - their_covariance).to(features.dtype)
        whitened = (self.whitening.T @ gap @ self.whitening).float()
        squared = (mean - their_mean).square().sum() + whitened.square().sum() / 4
        gram = (moments - self.target)[:-1].norm() / self.target[:-1].norm()
        return (squared / their_covariance.trace()).sqrt(), gram


def _nearest(rows: Tensor, candidates: Tensor) -> Tensor:
    # Several times faster than argmax on the CPU: one pooling window spans all the candidates.
    scores = (candidates @ rows.T).T[None, :, :, None]
    return F.max_pool2d_with_indices(scores, (len(candidates), 1))[1].flatten()


class MotifLoss(nn.Module):
    """Each feature should be near one of the painting's, and each of the painting's be used."""

    def __init__(self, features: Tensor) -> None:
        super().__init__()
        rows = _sample(_rows(features), 16384)
        self.centre = nn.Buffer(rows.mean(0), persistent=False)
        self.motifs = nn.Buffer(F.normalize(rows - self.centre), persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        ours = F.normalize(_sample(_rows(features), 768) - self.centre)
        theirs = _sample(self.motifs, 2048)
        with torch.no_grad():
            nearest = _nearest(ours, theirs)
            wanted = _sample(theirs, 512)
            users = _nearest(wanted, ours)
        likeness = (ours * theirs[nearest]).float().sum(1).mean()
        coverage = (ours.index_select(0, users) * wanted).float().sum(1).mean()
        return 1 - (likeness + coverage) / 2


def palette_loss(painted: Tensor, painting: Tensor) -> Tensor:
    """Sliced Wasserstein distance between the colours of two batches."""
    directions = F.normalize(torch.randn(16, 3, device=painted.device))
    directions = directions * torch.tensor([1.0, 2.0, 2.0], device=painted.device)
    pools = [_rows(opponents(F.avg_pool2d(batch, 2))) for batch in (painted, painting)]
    count = min(2048, *map(len, pools))
    ours, theirs = ((directions @ _sample(pool, count).T).sort().values for pool in pools)
    return (ours - theirs).square().mean().sqrt()


def blotch_loss(painted: Tensor, skin: Tensor, colour: Sequence[int] | None) -> Tensor:
    """Skin keeps to one hue: that of `colour`, or else any. Its lightness is left free."""
    chroma, skin = opponents(F.avg_pool2d(painted, 4))[:, 1:], F.avg_pool2d(skin, 2)
    if colour:
        wanted = opponents(painted.new_tensor(colour).view(1, 3, 1, 1) / 255)[:, 1:]
    else:
        area = skin.sum((2, 3), keepdim=True) + 1e-3
        wanted = (skin * chroma).sum((2, 3), keepdim=True) / area
    return (skin * (chroma - wanted).square()).mean() / 0.05


def structure_losses(painted: Tensor, source: Tensor, skin: Tensor) -> tuple[Tensor, ...]:
    """How far the shading is from the source's, at every scale: on its edges, and on its skin."""

    def local_mean(x: Tensor) -> Tensor:
        return F.avg_pool2d(x, 4, stride=2, padding=2, count_include_pad=False)

    ours, theirs = (opponents(F.avg_pool2d(x, 2))[:, :1] for x in (painted, source))
    theirs = theirs * 0.2 / (theirs.std((2, 3), keepdim=True) + 0.03)
    losses = []
    for _ in range(3):
        our_mean, their_mean = local_mean(ours), local_mean(theirs)
        our_variance = local_mean(ours * ours) - our_mean.square()
        their_variance = (local_mean(theirs * theirs) - their_mean.square()).relu()
        covariance = local_mean(ours * theirs) - our_mean * their_mean
        likeness = (2 * covariance + 1e-3) / (our_variance + their_variance + 1e-3)
        edge = their_variance / (their_variance + 3e-3)
        # Squared and unbounded, so that gentle strokes on skin are cheap and a scar is dear.
        marks = (our_variance + their_variance - 2 * covariance) / 0.01
        pair = torch.cat([edge * (1 - likeness), local_mean(skin) * marks], 1)
        losses.append(pair.mean((0, 2, 3)))
        ours, theirs, skin = (F.avg_pool2d(x, 2) for x in (ours, theirs, skin))
    return torch.stack(losses).mean(0).unbind()


def content_loss(painted: Tensor, source: Tensor) -> Tensor:
    """Cosine distance between features, counted where the source has most to show."""
    ours, theirs = (x.float() - x.float().mean((2, 3), keepdim=True) for x in (painted, source))
    interest = theirs.square().sum(1)
    distance = 1 - F.cosine_similarity(ours, theirs)
    return ((interest * distance).sum((1, 2)) / (interest.sum((1, 2)) + 1e-6)).mean()


def tone_correlation(painted: Tensor, source: Tensor) -> Tensor:
    """How well luma and the two chroma channels follow the source's, seen from afar."""
    ours, theirs = (
        opponents(F.avg_pool2d(x, 6, ceil_mode=True)).flatten(2) for x in (painted, source)
    )
    ours, theirs = (x - x.mean(2, keepdim=True) for x in (ours, theirs))
    spreads = (ours.square().mean(2) + 1e-4) * (theirs.square().mean(2) + 1e-4)
    return (ours * theirs).mean(2) * spreads.rsqrt()
