"""The translators' discriminators."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.parametrizations import spectral_norm

from calibration.losses.discriminators import Discriminator, LeastSquares
from engines.networks.published.u_gat_it import ClassActivation

WIDEST = 8  # times the first layer


def _leaky(layer: nn.Conv2d | nn.Linear, spectral: bool) -> nn.Sequential:
    nn.init.kaiming_normal_(layer.weight, 0.2)
    return nn.Sequential(spectral_norm(layer) if spectral else layer, nn.LeakyReLU(0.2))


class Halvings(nn.Sequential):
    """So many strided 4×4 convolutions, each with a leaky ReLU, that grow wider."""

    def __init__(self, inputs: int, width: int, count: int, spectral: bool) -> None:
        super().__init__()
        for number in range(count):
            self.outputs = width * min(2**number, WIDEST)
            self.append(_leaky(nn.Conv2d(inputs, self.outputs, 4, 2, 1), spectral))
            inputs = self.outputs


def _side_by_side(scores: list[Tensor]) -> Tensor:
    """So that each map counts the same, whatever its size."""
    return torch.cat([F.interpolate(part, scores[0].shape[2:]) for part in scores], 1)


class MultiScale(Discriminator):
    """A PatchGAN for the picture at each of several sizes."""

    def __init__(
        self,
        width: int = 64,
        scales: int = 3,
        depth: int = 4,
        channels: int = 3,
        spectral: bool = False,
    ) -> None:
        super().__init__()
        bodies = [Halvings(channels, width, depth, spectral) for _ in range(scales)]
        self.bodies = nn.ModuleList(bodies)
        self.heads = nn.ModuleList(nn.Conv2d(body.outputs, 1, 3, padding=1) for body in bodies)

    def features(self, pictures: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The scores, and every layer on the way."""
        pictures, scores, layers = pictures * 4 - 2, [], []
        for number, (body, head) in enumerate(zip(self.bodies, self.heads, strict=True)):
            x = F.avg_pool2d(pictures, 2**number)
            for layer in body.children():
                layers.append(x := layer(x))
            scores.append(head(x))
        return _side_by_side(scores), layers

    def forward(self, pictures: Tensor) -> Tensor:
        return self.features(pictures)[0]


class SquaresMultiScale(LeastSquares, MultiScale):
    """The multi-scale discriminator, with the least-squares loss."""


class Attentive(LeastSquares):
    """U-GAT-IT's local and global discriminators, each with class activation."""

    def __init__(self, width: int = 64, depth: int = 5) -> None:
        super().__init__()
        bodies = [Halvings(3, width, n, spectral=True) for n in (depth - 2, depth)]
        self.bodies = nn.ModuleList(bodies)
        self.attentions = nn.ModuleList(ClassActivation(body.outputs) for body in bodies)
        self.heads = nn.ModuleList(nn.Conv2d(body.outputs, 1, 3, padding=1) for body in bodies)

    def forward(self, rgb: Tensor) -> Tensor:
        scores = []
        for body, attention, head in zip(self.bodies, self.attentions, self.heads, strict=True):
            features, logits = attention(body(rgb * 4 - 2))
            patches = head(F.leaky_relu(features, 0.2))
            scores += [patches, logits.mean(1).view(-1, 1, 1, 1).to(patches.dtype)]
        return _side_by_side(scores)


def feature_statistics(features: Tensor) -> list[Tensor]:
    """Each channel's mean, maximum and deviation, [N, C], of features [N, C, H, W]."""
    variance, mean = torch.var_mean(features.float(), (2, 3), correction=0)
    return [mean, features.amax((2, 3)).float(), (variance + 1e-6).sqrt()]


class Statistical(LeastSquares):
    """SPatchGAN's: it sees the mean, the peak and the deviation of features, and no one patch."""

    def __init__(self, width: int = 256, scales: int = 4) -> None:
        super().__init__()
        self.stem, self.downs = Halvings(3, width, 2, spectral=True), nn.ModuleList()
        self.adapters, self.judges, wide = nn.ModuleList(), nn.ModuleList(), 4 * width
        for number in range(scales):
            self.downs.append(Halvings(wide if number else self.stem.outputs, wide, 1, True))
            self.adapters.append(
                nn.Sequential(*(_leaky(nn.Conv2d(wide, wide, 1), True) for _ in "12"))
            )
            for _ in range(3):
                hidden = (_leaky(nn.Linear(wide, wide), True) for _ in "12")
                self.judges.append(nn.Sequential(*hidden, nn.Linear(wide, 1)))

    def forward(self, rgb: Tensor) -> Tensor:
        x, statistics = self.stem(rgb * 4 - 2), []
        for down, adapt in zip(self.downs, self.adapters, strict=True):
            statistics += feature_statistics(adapt(x := down(x)))
        return torch.cat([judge(s) for judge, s in zip(self.judges, statistics, strict=True)], 1)
