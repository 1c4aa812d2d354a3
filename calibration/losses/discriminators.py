"""Discriminators that judge patches, and their losses."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.utils.parametrizations import spectral_norm

from calibration.hardware import mixed_precision
from engines.networks.published.layers import InstanceNorm


class Discriminator(nn.Module):
    """With a hinge loss, unless a subclass says otherwise."""

    def _errors(self, scores: Tensor, real: bool) -> Tensor:
        return (1 - scores if real else 1 + scores).relu()

    def _painter_errors(self, scores: Tensor) -> Tensor:
        return self._errors(scores, real=True)

    @contextmanager
    def frozen(self) -> Iterator[None]:
        self.requires_grad_(False)
        yield
        self.requires_grad_(True)

    def scores(self, pictures: Tensor, *conditions: Tensor) -> Tensor:
        with mixed_precision(pictures.device):
            return self(pictures.contiguous(memory_format=torch.channels_last), *conditions).float()

    def own_loss(self, real: Tensor, painted: Tensor, *conditions: Tensor) -> Tensor:
        """`conditions` are for the real pictures, then the painted ones."""
        scores = self.scores(torch.cat([real, painted.detach()]), *conditions)
        real_errors = self._errors(scores[: len(real)], real=True)
        return real_errors.mean() + self._errors(scores[len(real) :], real=False).mean()

    def painter_loss(self, painted: Tensor, *conditions: Tensor) -> Tensor:
        with self.frozen():
            return self._painter_errors(self.scores(painted, *conditions)).mean()


class StrokeDiscriminator(Discriminator):
    """Small and cheap. It teaches the feel of real brush marks.

    Given `described` numbers about each picture's style image, it can judge many style images.
    """

    def __init__(self, described: int = 0) -> None:
        super().__init__()
        self.layers = nn.Sequential()
        for inputs, outputs in pairwise((3, 32, 64, 96)):
            self.layers.append(spectral_norm(nn.Conv2d(inputs, outputs, 4, stride=2)))
            self.layers.append(nn.LeakyReLU(0.2, inplace=True))
        self.layers.append(spectral_norm(nn.Conv2d(96, 1, 3)))
        if described:
            self.taste = nn.Linear(described, 96)

    def _painter_errors(self, scores: Tensor) -> Tensor:
        return -scores

    def forward(self, rgb: Tensor, description: Tensor | None = None) -> Tensor:
        features = self.layers[:-1](rgb * 8 - 4)
        if description is not None:
            features = features * 2 * (self.taste(description) + 0.5).tanh()[..., None, None]
        return self.layers[-1](features)


class MarkovianDiscriminator(Discriminator):
    """Judges square patches of VGG features, as in Li and Wand's MGAN and MDAN."""

    def __init__(self, sample: Tensor, patch: int) -> None:
        """`sample` is features of the style image."""
        super().__init__()
        self._gain = 2 / (float(sample.float().square().mean().sqrt()) + 1e-6)
        self.layers = nn.Sequential(
            spectral_norm(nn.Conv2d(sample.shape[1], 64, 1)),
            nn.LeakyReLU(0.2),
            spectral_norm(nn.Conv2d(64, 128, patch, stride=max(patch // 4, 1))),
            nn.LeakyReLU(0.2),
            spectral_norm(nn.Conv2d(128, 128, 1)),
            nn.LeakyReLU(0.2),
            spectral_norm(nn.Conv2d(128, 1, 1)),
        )

    def forward(self, features: Tensor) -> Tensor:
        return self.layers(features * self._gain)


class LeastSquares(Discriminator):
    """A discriminator with the least-squares GAN loss."""

    def _errors(self, scores: Tensor, real: bool) -> Tensor:
        return (scores - float(real)).square()


class PatchGan(LeastSquares):
    """Isola's discriminator of 70×70 patches."""

    def __init__(self, width: int = 64, channels: int = 3) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Conv2d(channels, width, 4, 2, 1), nn.LeakyReLU(0.2))
        for times, stride in ((1, 2), (2, 2), (4, 1)):
            wider = 2 * times * width
            self.layers.append(nn.Conv2d(times * width, wider, 4, stride, 1))
            self.layers.extend([InstanceNorm(), nn.LeakyReLU(0.2)])
        self.layers.append(nn.Conv2d(8 * width, 1, 4, 1, 1))

    def forward(self, rgb: Tensor) -> Tensor:
        return self.layers(rgb * 2 - 1)
