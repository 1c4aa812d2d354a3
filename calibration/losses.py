"""Losses that pull a picture towards a painting, or hold it to its source."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

# Luma, then blue and red difference, as in BT.601.
_OPPONENTS = torch.tensor([[0.299, 0.587, 0.114], [-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]])


def _opponents(rgb: Tensor) -> Tensor:
    return torch.einsum("oc,nchw->nohw", _OPPONENTS.to(rgb), rgb).contiguous()


def _rows(features: Tensor) -> Tensor:
    """One row for each position of each picture."""
    return features.permute(0, 2, 3, 1).flatten(0, 2)


def _sample(rows: Tensor, count: int) -> Tensor:
    return rows.index_select(0, torch.randperm(len(rows), device=rows.device)[:count])


def _moments(features: Tensor) -> tuple[Tensor, Tensor]:
    rows = _rows(features)
    mean = rows.mean(0).float()
    return mean, (rows.T @ rows).float() / len(rows) - mean.outer(mean)


class TextureLoss(nn.Module):
    """Distance from a painting's feature mean and covariance.

    Half-whitening makes this close to the Wasserstein distance between Gaussians. A plain Gram
    loss sees only the few strongest features, and fine patterns can fool it.
    """

    def __init__(self, features: Tensor) -> None:
        super().__init__()
        mean, covariance = _moments(features.float())
        values, vectors = torch.linalg.eigh(covariance)
        whitening = vectors * (values.relu() + 0.1 * values.mean()) ** -0.25
        self.mean = nn.Buffer(mean, persistent=False)
        self.covariance = nn.Buffer(covariance, persistent=False)
        self.whitening = nn.Buffer(whitening, persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        mean, covariance = _moments(features)
        gap = self.whitening.T @ (covariance - self.covariance) @ self.whitening
        squared = (mean - self.mean).square().sum() + gap.square().sum() / 4
        return (squared / self.covariance.trace()).sqrt()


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
            nearest = (ours @ theirs.T).argmax(1)
            wanted = theirs[:512]
            users = (wanted @ ours.T).argmax(1)
        likeness = (ours * theirs[nearest]).float().sum(1).mean()
        coverage = (ours.index_select(0, users) * wanted).float().sum(1).mean()
        return 1 - (likeness + coverage) / 2


def palette_loss(painted: Tensor, painting: Tensor) -> Tensor:
    """Sliced Wasserstein distance between the colours of two batches."""
    directions = F.normalize(torch.randn(16, 3, device=painted.device))
    directions = directions * torch.tensor([1.0, 2.0, 2.0], device=painted.device)
    pools = [_rows(_opponents(F.avg_pool2d(batch, 2))) for batch in (painted, painting)]
    count = min(2048, *map(len, pools))
    ours, theirs = ((directions @ _sample(pool, count).T).sort().values for pool in pools)
    return (ours - theirs).square().mean().sqrt()


def _skin(opponents: Tensor) -> Tensor:
    """Near 1 at the chroma of skin, which varies little between people."""
    blue, red = opponents[:, 1:2], opponents[:, 2:3]
    too_red = red - red.clamp(0.085, 0.15)  # from pale to ruddy, and lips
    return torch.exp(-((blue + 0.06) / 0.06).square() - (too_red / 0.05).square())


def blotch_loss(painted: Tensor, source: Tensor, colour: Sequence[int] | None) -> Tensor:
    """Skin keeps to one hue: that of `colour`, or else any. Its lightness is left free."""
    chroma = _opponents(F.avg_pool2d(painted, 4))[:, 1:]
    skin = _skin(_opponents(F.avg_pool2d(source, 4)))
    if colour:
        wanted = _opponents(painted.new_tensor(colour).view(1, 3, 1, 1) / 255)[:, 1:]
    else:
        area = skin.sum((2, 3), keepdim=True) + 1e-3
        wanted = (skin * chroma).sum((2, 3), keepdim=True) / area
    return (skin * (chroma - wanted).abs()).mean()


def faceted(source: Tensor, facets: Tensor) -> Tensor:
    """The source with facets of light and shade laid over all but its skin."""
    size = source.shape[2:]
    skin = F.interpolate(_skin(_opponents(F.avg_pool2d(source, 4))), size, mode="bilinear")
    shading = F.interpolate(facets, size, mode="bicubic") * (1 - 2 * skin).relu()
    return source + shading * source.std((1, 2, 3), keepdim=True).clamp(min=0.1)


def structure_loss(painted: Tensor, source: Tensor) -> Tensor:
    """Keep the source's edges at every scale, and leave its flat areas free, except for skin."""

    def local_mean(x: Tensor) -> Tensor:
        return F.avg_pool2d(x, 4, stride=2, padding=2, count_include_pad=False)

    opponents = _opponents(source)
    ours, theirs, skin = _opponents(painted)[:, :1], opponents[:, :1], _skin(opponents)
    theirs = theirs * 0.2 / (theirs.std((2, 3), keepdim=True) + 0.03)
    losses = []
    for _ in range(3):
        ours, theirs, skin = (F.avg_pool2d(x, 2) for x in (ours, theirs, skin))
        our_mean, their_mean = local_mean(ours), local_mean(theirs)
        our_variance = local_mean(ours * ours) - our_mean.square()
        their_variance = (local_mean(theirs * theirs) - their_mean.square()).relu()
        covariance = local_mean(ours * theirs) - our_mean * their_mean
        likeness = (2 * covariance + 1e-3) / (our_variance + their_variance + 1e-3)
        edge = their_variance / (their_variance + 3e-3)
        losses.append(((edge + local_mean(skin)) * (1 - likeness)).mean())
    return torch.stack(losses).mean()


def content_loss(painted: Tensor, source: Tensor) -> Tensor:
    """Cosine distance between features, counted where the source has most to show."""
    ours, theirs = (x.float() - x.float().mean((2, 3), keepdim=True) for x in (painted, source))
    interest = theirs.square().sum(1)
    distance = 1 - F.cosine_similarity(ours, theirs)
    return ((interest * distance).sum((1, 2)) / (interest.sum((1, 2)) + 1e-6)).mean()


def tone_correlation(painted: Tensor, source: Tensor) -> Tensor:
    """How well luma and the two chroma channels follow the source's, seen from afar."""
    ours, theirs = (
        _opponents(F.avg_pool2d(x, 6, ceil_mode=True)).flatten(2) for x in (painted, source)
    )
    ours, theirs = (x - x.mean(2, keepdim=True) for x in (ours, theirs))
    spreads = (ours.square().mean(2) + 1e-4) * (theirs.square().mean(2) + 1e-4)
    return (ours * theirs).mean(2) * spreads.rsqrt()
