"""Losses that the translators' papers lack, and that a short run cannot do without."""

import torch
import torch.nn.functional as F
from torch import Tensor

from calibration.data.crops import window
from calibration.losses.content import tone_shortfall
from calibration.losses.objective import JITTER, Losses
from calibration.losses.perceptual import mean_of
from calibration.losses.temporal import lattice_loss
from calibration.losses.texture import MotifLoss, TextureLoss, palette_loss
from calibration.pretrained.vgg import Vgg

# The first two stop a negative picture and a checkerboard.
GUIDES = {"tone": 5.0, "lattice": 1.5, "likeness": 0.0}
LEAST_TONE = 0.7
LAYERS = ("relu2_2", "relu3_3", "relu4_1")


def guided(made: Tensor, sources: Tensor) -> Losses:
    """The tone and lattice losses of generated pictures, [N, 3, H, W]."""
    sources = sources.repeat(len(made) // len(sources), 1, 1, 1)
    return {"tone": tone_shortfall(made, sources, LEAST_TONE), "lattice": lattice_loss(made)}


class CollectionStyleLoss:
    """By VGG's features. In a few minutes, a new discriminator learns only a tint."""

    def __init__(self, vgg: Vgg, samples: Tensor) -> None:
        self._vgg, self._mosaic = vgg, torch.cat(samples[..., ::4, ::4].unbind(), 2)[None]
        features = self._features(samples)
        self._losses = {n: (MotifLoss(features[n]), TextureLoss(features[n])) for n in features}

    def _features(self, pictures: Tensor) -> dict[str, Tensor]:
        # A random corner, or the generator learns VGG's pooling lattice.
        top, left = torch.randint(JITTER + 1, [2]).tolist()
        pictures = window(pictures, top, left, pictures.shape[2] - JITTER)
        near, far = self._vgg(pictures, LAYERS[-1]), self._vgg(F.avg_pool2d(pictures, 2), LAYERS[1])
        return {name: near[name] for name in LAYERS} | {
            f"far {name}": far[name] for name in LAYERS[:2]
        }

    def __call__(self, made: Tensor) -> Tensor:
        features = self._features(made)
        gaps = (
            motif(features[name]) + texture(features[name])[0] / 4
            for name, (motif, texture) in self._losses.items()
        )
        return mean_of(gaps) + palette_loss(made, self._mosaic) / 2
