"""Figures for the look of a stylized picture. Pictures are H×W×3 uint8."""

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from calibration.losses.temporal import LATTICE, LATTICE_TILE
from calibration.metrics.similarity import STYLE_LAYERS
from calibration.pretrained.dino import PATCH, Dino
from calibration.pretrained.vgg import Vgg
from engines.networks.published.transforms import gram
from engines.tensors import to_batch

# Short sides, in pixels, at which each figure is taken.
JUDGED_SIDE, PALETTE_SIDE, TONE_SIDE, SUBJECT_SIDE = 448, 96, 64, 20 * PATCH
STYLE_SIDES = (192, 256, 384, 512, 704)  # the nearest counts, so that no stroke size is favoured
LONGEST_SHAPE = 4  # a panorama is squeezed to this, which bounds the work


def _scaled(picture: np.ndarray, short_side: int, multiple: int = 1) -> np.ndarray:
    shape = np.minimum(np.divide(picture.shape[1::-1], min(picture.shape[:2])), LONGEST_SHAPE)
    size = ((shape * short_side / multiple).round() * multiple).astype(int).tolist()
    shrinks = short_side < min(picture.shape[:2])
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC)


def fine_detail(picture: np.ndarray) -> np.ndarray:
    """H×W: luma less its blur, in levels."""
    luma = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY).astype(np.float32)
    return luma - cv2.GaussianBlur(luma, (0, 0), 2)


def tone(result: np.ndarray, source: np.ndarray) -> float:
    """The correlation of their light and shade, seen from afar. 0 if either is blank."""
    ours, theirs = (
        _scaled(cv2.cvtColor(x, cv2.COLOR_RGB2GRAY), TONE_SIDE).ravel() for x in (result, source)
    )
    return float(np.corrcoef(ours, theirs)[0, 1]) if np.ptp(ours) and np.ptp(theirs) else 0


def grid(result: np.ndarray) -> float:
    """The power at the frequencies of an 8-pixel lattice, over that beside them. 1 is none.

    The picture's sides must be at least `LATTICE_TILE`.
    """
    tiles = (
        torch.tensor(fine_detail(result))
        .unfold(0, LATTICE_TILE, LATTICE_TILE)
        .unfold(1, LATTICE_TILE, LATTICE_TILE)
    )
    power = torch.fft.fft2(tiles).abs().square().mean((0, 1)) + 1e-6
    beside = torch.stack([power.roll(by, axis) for by in (-2, 2) for axis in (0, 1)]).mean(0)
    step = LATTICE_TILE // LATTICE
    return float(power[::step, ::step].sum() / beside[::step, ::step].sum())


def subject(result: np.ndarray, source: np.ndarray, dino: Dino) -> float:
    """The cosine between their DINOv2 features, where it attends in the source."""
    pair = [_scaled(_scaled(x, JUDGED_SIDE), SUBJECT_SIDE, PATCH) for x in (result, source)]
    features, attention = dino(to_batch(pair).to(dino.device) / 255)
    return float(F.cosine_similarity(*features) @ attention[1])


def _colour_quantiles(picture: np.ndarray) -> np.ndarray:
    """Of its Lab colours along fixed directions, for a sliced Wasserstein distance."""
    lab = cv2.cvtColor(_scaled(picture, PALETTE_SIDE), cv2.COLOR_RGB2LAB).reshape(-1, 3)
    projections = lab @ np.random.default_rng(0).standard_normal((3, 32))
    return np.percentile(projections, range(2, 100, 2), axis=0)


class StyleGaps:
    """How much of a source's distance from a style image is left in the result. 1 is all of it."""

    def __init__(self, style_image: np.ndarray, vgg: Vgg) -> None:
        self._vgg, self._colours = vgg, _colour_quantiles(style_image)
        self._targets = [self._grams(style_image, side) for side in STYLE_SIDES]

    def _grams(self, picture: np.ndarray, short_side: int) -> list[Tensor]:
        batch = to_batch([_scaled(picture, short_side)]).to(self._vgg.mean.device) / 255
        features = self._vgg(batch, STYLE_LAYERS[-1])
        return [gram(features[name].float())[0] for name in STYLE_LAYERS]

    def _gram_distances(self, picture: np.ndarray) -> np.ndarray:
        """For each size of the style image, and each layer."""
        grams = self._grams(picture, JUDGED_SIDE)
        pairs = (zip(grams, target, strict=True) for target in self._targets)
        return np.array([[float(torch.dist(*pair)) for pair in size] for size in pairs])

    def _colour_distance(self, picture: np.ndarray) -> float:
        return float(np.abs(_colour_quantiles(picture) - self._colours).mean())

    def __call__(self, result: np.ndarray, source: np.ndarray) -> dict[str, float]:
        left = self._gram_distances(result) / (self._gram_distances(source) + 1e-6)
        palette = self._colour_distance(result) / (self._colour_distance(source) + 1e-6)
        return {"style_gap": float(left.mean(1).min()), "palette": palette}
