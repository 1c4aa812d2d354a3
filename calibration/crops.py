"""Random training crops of photographs and paintings."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor

from engines.grain import GRAIN_CELL, make_grain

# A crop's side, in short sides of its photograph. Portraits shrink to the size of a face in a call.
SCENE_SPANS, PORTRAIT_SPANS = (0.4, 1.0), (0.75, 1.4)


def to_batch(pictures: Sequence[np.ndarray]) -> Tensor:
    """Stack H×W×C arrays as a channels-last N×C×H×W tensor."""
    return torch.from_numpy(np.stack(pictures)).permute(0, 3, 1, 2)


def window(batch: Tensor, top: int, left: int, side: int) -> Tensor:
    return batch[..., top : top + side, left : left + side]


def random_window(batch: Tensor, side: int, random: np.random.Generator) -> Tensor:
    top, left = random.integers(batch.shape[2] - side + 1, size=2)
    return window(batch, top, left, side)


def _crop(picture: np.ndarray, side: int, span: float, random: np.random.Generator) -> np.ndarray:
    """A square that is `span` of the picture's pixels wide, resized to `side`, in 0..1."""
    span = round(span)
    missing = [(max(span - length + 1, 0) // 2,) * 2 for length in picture.shape[:2]]
    picture = np.pad(picture, [*missing, (0, 0)], "symmetric")
    top, left = (random.integers(length - span + 1) for length in picture.shape[:2])
    square = picture[top : top + span, left : left + span]
    method = cv2.INTER_AREA if span > side else cv2.INTER_CUBIC
    return cv2.resize(square, (side, side), interpolation=method).astype(np.float32) / 255


def painting_crops(
    painting: np.ndarray, count: int, side: int, max_tilt: float, random: np.random.Generator
) -> Tensor:
    """Tilted crops, so that strokes can turn to follow a subject.

    They may reach over the painting's edge. Otherwise its sky is only ever seen at the top of a
    crop, and the generator learns to put a band of sky there.
    """
    crops = []
    for _ in range(count):
        centre = random.uniform(0, painting.shape[1::-1])
        tilt, zoom = random.uniform(-max_tilt, max_tilt), random.uniform(0.9, 1.1)
        placement = cv2.getRotationMatrix2D(centre.tolist(), tilt, zoom)
        placement[:, 2] = placement[:, 2] + side / 2 - centre
        crops.append(
            cv2.warpAffine(
                painting, placement, (side, side), None, cv2.INTER_CUBIC, cv2.BORDER_REFLECT
            )
        )
    return to_batch(crops) / 255


def _photo_crop(
    photo: np.ndarray, side: int, spans: tuple[float, float], random: np.random.Generator
) -> np.ndarray:
    crop = _crop(photo, side, min(photo.shape[:2]) * random.uniform(*spans), random)
    if random.random() < 0.5:
        crop = crop[:, ::-1]
    if random.random() < 0.45:
        # Video has more bare wall than photographs do.
        centre, axes = random.integers(side, size=2), random.integers(side // 5, side // 2, size=2)
        if spans == PORTRAIT_SPANS:
            centre, axes = np.full(2, side // 2), axes + side // 8
        subject = np.zeros((side, side), np.float32)
        cv2.ellipse(
            subject, centre.tolist(), axes.tolist(), random.uniform(0, 180), 0, 360, (1,), -1
        )
        wall = cv2.resize(crop.mean((0, 1)) + random.normal(0, 0.02, (2, 2, 1)), (side, side))
        wall = wall + random.uniform(-0.2, 0.5)
        crop = wall + cv2.GaussianBlur(subject, (0, 0), 1)[..., None] * (crop - wall)
    contrast = random.uniform(0.5, 1.1)
    crop = crop.clip(0, 1) ** random.uniform(0.7, 1.4) * contrast
    crop = crop * random.uniform(0.93, 1.07, 3) + random.uniform(0, 1) * (1 - contrast)
    return crop.clip(0, 1).astype(np.float32)


def photo_crops(
    photos: Sequence[np.ndarray],
    count: int,
    side: int,
    random: np.random.Generator,
    spans: tuple[float, float] = SCENE_SPANS,
) -> Tensor:
    """Crops with varied scale, exposure and white balance."""
    chosen = random.integers(len(photos), size=count)
    return to_batch([_photo_crop(photos[index], side, spans, random) for index in chosen])


def grain_crops(count: int, side: int, random: np.random.Generator) -> Tensor:
    cells = side // GRAIN_CELL
    return to_batch([make_grain(cells, cells, random) for _ in range(count)])
