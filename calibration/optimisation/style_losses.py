"""Ways to say how far one layer's features are from a style image's."""

from abc import ABC, abstractmethod
from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor

from calibration.losses.discriminators import MarkovianDiscriminator
from calibration.losses.perceptual import feature_loss
from engines.networks.published.transforms import nearest, patches

NEAREST_START = 1e-3
WAVES = 512  # of the random Fourier features that stand for the Gaussian kernel


def _within(rows: Tensor, mask: Tensor | None, size: tuple[int, ...]) -> Tensor:
    """The mask's strongest place always counts, however coarse the layer."""
    if mask is None:
        return rows
    shares = F.adaptive_avg_pool2d(mask, size).flatten()  # type: ignore[arg-type]
    return rows[shares >= shares.max() / 2]


class StyleLoss(ABC):
    """Made from one layer's features of the style image and the picture, and called on new ones."""

    layers: ClassVar[tuple[str, ...]] = ("relu1_1", "relu2_1", "relu3_1", "relu4_1", "relu5_1")
    weight: ClassVar[float]  # beside a content loss of weight 1
    finish: ClassVar[float] = 1  # times the weight, once coarser scales have laid out the scene
    changes: ClassVar[bool] = False  # from step to step, which L-BFGS cannot follow

    @abstractmethod
    def __init__(self, painting: Tensor, picture: Tensor) -> None: ...

    @abstractmethod
    def __call__(self, features: Tensor, mask: Tensor | None = None) -> Tensor: ...


class Statistic(StyleLoss):
    """The squared distance between summaries of the two sets of features.

    It is a share of the picture's own distance, so that one weight suits all pairs and kernels.
    """

    weight, finish = 12.0, 3.0

    def __init__(self, painting: Tensor, picture: Tensor) -> None:
        self._wanted = self.summary(painting[0].flatten(1).T)
        start = feature_loss(self.summary(picture[0].flatten(1).T), self._wanted)
        self._start = max(float(start), NEAREST_START)

    @abstractmethod
    def summary(self, rows: Tensor) -> Tensor: ...

    def __call__(self, features: Tensor, mask: Tensor | None = None) -> Tensor:
        rows = _within(features[0].flatten(1).T, mask, features.shape[2:])
        return feature_loss(self.summary(rows), self._wanted) / self._start


class Gram(Statistic):
    """Gatys's loss: the Gram matrices must match."""

    def summary(self, rows: Tensor) -> Tensor:
        return (rows.T @ rows).float() / len(rows)


class LinearMmd(Statistic):
    """With the kernel x·y, the maximum mean discrepancy is the distance between the means."""

    def summary(self, rows: Tensor) -> Tensor:
        return rows.mean(0, dtype=torch.float32)


class PolynomialMmd(Gram):
    """The kernel (x·y + c)², with the style's mean |x|² for c. With c = 0 it is Gram's loss."""

    def __init__(self, painting: Tensor, picture: Tensor) -> None:
        self.offset = float(painting.float().square().sum(1).mean())
        super().__init__(painting, picture)

    def summary(self, rows: Tensor) -> Tensor:
        linear = (2 * self.offset) ** 0.5 * rows.mean(0, dtype=torch.float32)
        return torch.cat([super().summary(rows).flatten(), linear])


class GaussianMmd(Statistic):
    """The kernel exp(-|x - y|²/w), with the style image's mean squared distance for w."""

    def __init__(self, painting: Tensor, picture: Tensor) -> None:
        self.width = 2 * float(painting.float().var((2, 3), correction=0).sum()) + 1e-6
        waves = torch.randn(painting.shape[1], WAVES, generator=torch.Generator().manual_seed(0))
        self._waves = (waves * (2 / self.width) ** 0.5).to(painting)
        super().__init__(painting, picture)

    def summary(self, rows: Tensor) -> Tensor:
        phases = rows[:: len(rows) // 16384 | 1] @ self._waves  # an odd stride makes no columns
        return torch.cat(
            [wave.mean(0, dtype=torch.float32) for wave in (phases.cos(), phases.sin())]
        )


class MeanAndDeviation(Statistic):
    """Each channel's mean and deviation must match."""

    def summary(self, rows: Tensor) -> Tensor:
        variance, mean = torch.var_mean(rows.float(), 0, correction=0)
        return torch.cat([mean, (variance + 1e-5).sqrt()])


class Mrf(StyleLoss):
    """Li and Wand's CNNMRF: each 3×3 patch is pulled to the style image's nearest."""

    layers, weight = ("relu3_1", "relu4_1"), 1.8

    def __init__(self, painting: Tensor, picture: Tensor) -> None:
        self._offered = patches(painting)

    def __call__(self, features: Tensor, mask: Tensor | None = None) -> Tensor:
        ours = _within(patches(features)[0], mask, tuple(n - 2 for n in features.shape[2:]))[None]
        error = (ours - nearest(ours, self._offered)).float().square().mean()
        return error / (self._offered[:, ::7].float().square().mean() + 1e-8)


class Mdan(StyleLoss):
    """Their MDAN: a discriminator of patches, which takes a step of its own at each call."""

    layers, weight, changes = ("relu2_1", "relu3_1"), 0.4, True

    def __init__(self, painting: Tensor, picture: Tensor) -> None:
        self._real = painting
        self.critic = MarkovianDiscriminator(painting, 4).to(painting.device)
        self._optimiser = torch.optim.Adam(self.critic.parameters(), 2e-3, (0.5, 0.99))

    def __call__(self, features: Tensor, mask: Tensor | None = None) -> Tensor:
        def errors(of: Tensor, sign: int, within: Tensor | None) -> Tensor:
            scores = self.critic.scores(of)
            return (1 - sign * _within(scores.flatten(), within, scores.shape[2:])).relu().mean()

        self._optimiser.zero_grad()
        (errors(self._real, 1, None) + errors(features.detach(), -1, mask)).backward()
        self._optimiser.step()
        with self.critic.frozen():
            return errors(features, 1, mask)


STYLE_LOSSES: dict[str, type[StyleLoss]] = {
    "gatys": Gram,
    "laplacian": Gram,
    "mmd-linear": LinearMmd,
    "mmd-polynomial": PolynomialMmd,
    "mmd-gaussian": GaussianMmd,
    "mean-deviation": MeanAndDeviation,
    "cnnmrf": Mrf,
    "mdan": Mdan,
}
