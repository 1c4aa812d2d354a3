"""Photographs with a label for each pixel: a folder with `images`, `labels` and `labels.txt`."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from PIL import ImageOps
from torch import Tensor

from calibration.data.crops import Tiles, squares
from calibration.data.reading import Pictures, read_pictures
from engines.errors import UsageError
from engines.labels import UNKNOWN, with_unknown_filled
from engines.pictures.reading import open_picture, pictures_in

log = logging.getLogger(__name__)

TILE, MOST_LABELS = 320, 250


@dataclass(frozen=True)
class Labelled:
    """Photographs, their label maps under the same names, and each label's name."""

    photos: Pictures
    maps: Pictures  # of places in `names`
    names: list[str]


def _read_names(path: Path) -> dict[int, str]:
    """Each line is a number and a name, or only a name, counted from 0."""
    lines = [line.strip() for line in path.read_text("utf-8-sig", "replace").splitlines()]
    names = {}
    for place, line in enumerate(line for line in lines if line and not line.startswith("#")):
        first, *rest = line.replace(",", " ").replace(":", " ").split()
        number, name = (int(first), " ".join(rest)) if first.isdecimal() else (place, line)
        if number < UNKNOWN:
            names[number] = name or str(number)
    if not 2 <= len(names) <= MOST_LABELS:
        raise UsageError(f"{path} must name 2 to {MOST_LABELS} labels, as in '0 sky'")
    return names


def _read_map(path: Path, photo: np.ndarray) -> np.ndarray:
    with open_picture(path) as stored:
        numbers = np.asarray(ImageOps.exif_transpose(stored))
    if (
        numbers.ndim == 3
        and np.ptp(numbers[..., :3] if numbers.shape[2] > 2 else numbers[..., :1], 2).any()
    ):
        raise UsageError(f"{path} is in colour, and must hold each pixel's number from labels.txt")
    numbers = np.atleast_3d(numbers)[..., 0].clip(0, UNKNOWN).astype(np.uint8)
    if abs(np.log(numbers.shape[0] / numbers.shape[1] * photo.shape[1] / photo.shape[0])) > 0.03:
        raise UsageError(f"{path} is not the shape of its photograph")
    return cv2.resize(numbers, photo.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)


def read_labelled(folder: Path) -> Labelled:
    """Read and check such a folder."""
    images, labels, listing = (folder / name for name in ("images", "labels", "labels.txt"))
    if not (images.is_dir() and labels.is_dir() and listing.is_file()):
        raise UsageError(f"{folder} must hold images/, labels/ and labels.txt")
    names = _read_names(listing)
    places = np.full(256, UNKNOWN, np.uint8)
    places[list(names)] = range(len(names))
    files = {path.relative_to(labels).with_suffix(""): path for path in pictures_in(labels)}
    photos, maps, unlabelled = {}, {}, 0
    for path, photo in read_pictures(
        pictures_in(images), TILE, f"the photographs in {images}"
    ).items():
        name = path.relative_to(images)
        file = files.get(name.with_suffix(""))
        if file is None or ((found := places[_read_map(file, photo)]) == UNKNOWN).all():
            unlabelled += 1
            continue
        photos[name.as_posix()], maps[name.as_posix()] = photo, with_unknown_filled(found)
    if not photos:
        raise UsageError(f"no photograph in {images} has labels under its name in {labels}")
    if unlabelled:
        log.warning("photographs with no labels, left out: %d", unlabelled)
    return Labelled(photos, maps, list(names.values()))


def _padded_square(picture: np.ndarray, value: int) -> np.ndarray:
    spare = [max(picture.shape[:2]) - side for side in picture.shape[:2]]
    sides = [(n // 2, n - n // 2) for n in spare] + [(0, 0)] * (picture.ndim - 2)
    return np.pad(picture, sides, constant_values=value)


class LabelledTiles:
    """With a label for `padding`, each photograph is one tile, and otherwise it is cut up."""

    def __init__(
        self,
        photos: Mapping[str, np.ndarray],
        maps: Mapping[str, np.ndarray],
        count: int,
        device: torch.device,
        padding: int | None = None,
    ) -> None:
        tiles = []
        for name, photo in photos.items():
            labels = maps[name]
            if padding is not None:
                photo, labels = _padded_square(photo, 128), _padded_square(labels, padding)
            # A channel for each label, so that they can be resampled with the photograph.
            both = np.dstack([photo, np.eye(count, dtype=np.uint8)[labels] * 255])
            for square in squares(both, min(labels.shape)):
                tiles.append(cv2.resize(square, (TILE, TILE)))
        self._tiles = Tiles(tiles, device)

    def crops(
        self, count: int, side: int, spans: tuple[float, float], max_tilt: float
    ) -> tuple[Tensor, Tensor]:
        both = self._tiles.crops(count, side, spans, max_tilt)
        return both[:, :3].contiguous(memory_format=torch.channels_last), both[:, 3:].argmax(1)
