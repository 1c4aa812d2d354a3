"""How a result compares with its source, its style image and its last frame."""

import math

import cv2
import numpy as np
from PIL import Image
from torch import Tensor

from calibration.losses.perceptual import feature_loss, gram_loss
from calibration.pretrained.vgg import Vgg
from calibration.warping import follow
from engines.tensors import to_batch

SSIM_WINDOW, SSIM_SIGMA = 11, 1.5
VGG_AREA = 384 * 256
CONTENT_LAYER, STYLE_LAYERS = "relu3_3", ("relu1_2", "relu2_2", "relu3_3", "relu4_3")


def ssim(one: np.ndarray, other: np.ndarray) -> float:
    """Wang's, with the Gaussian window, as the mean over red, green and blue."""

    def around(x: np.ndarray) -> np.ndarray:
        edge = SSIM_WINDOW // 2
        return cv2.GaussianBlur(x, (SSIM_WINDOW,) * 2, SSIM_SIGMA)[edge:-edge, edge:-edge]

    a, b = (picture.astype(np.float32) / 255 for picture in (one, other))
    mean_a, mean_b = around(a), around(b)
    product, squares = mean_a * mean_b, mean_a * mean_a + mean_b * mean_b
    light = (2 * product + 0.01**2) / (squares + 0.01**2)
    structure = (2 * (around(a * b) - product) + 0.03**2) / (
        around(a * a + b * b) - squares + 0.03**2
    )
    return float(np.mean(light * structure, dtype=np.float64))


class Perception:
    """Every picture is brought to one area first, so that losses compare across sizes."""

    def __init__(self, vgg: Vgg) -> None:
        self._vgg = vgg

    def features(self, picture: np.ndarray) -> dict[str, Tensor]:
        scale = math.sqrt(VGG_AREA / math.prod(picture.shape[:2]))
        width, height = (max(round(side * scale), 16) for side in picture.shape[1::-1])
        small = np.asarray(
            Image.fromarray(picture).resize((width, height), Image.Resampling.LANCZOS)
        )
        return self._vgg(to_batch([small]).to(self._vgg.mean.device) / 255, STYLE_LAYERS[-1])


def content_loss(ours: dict[str, Tensor], source: dict[str, Tensor]) -> float:
    """The relative error of one VGG layer's features. Both are features by layer."""
    return float(feature_loss(ours[CONTENT_LAYER], source[CONTENT_LAYER]))


def style_loss(ours: dict[str, Tensor], painting: dict[str, Tensor]) -> float:
    """The relative error of several VGG layers' Gram matrices. Both are features by layer."""
    return float(gram_loss(*([x[layer] for layer in STYLE_LAYERS] for x in (ours, painting))))


class WarpError:
    """The RMS change of a result in levels, after following its source's motion."""

    def __init__(self) -> None:
        self._last: tuple[np.ndarray, np.ndarray] | None = None
        self._squares, self._count = 0.0, 0

    def add(self, source: np.ndarray, result: np.ndarray) -> None:
        if self._last:
            move, sure = follow(self._last[0], source)
            errors = (move(self._last[1]).astype(np.float32) - result)[sure]
            self._squares += float(np.square(errors).sum(dtype=np.float64))
            self._count += errors.size
        self._last = source, result

    @property
    def levels(self) -> float | None:
        return math.sqrt(self._squares / self._count) if self._count else None
