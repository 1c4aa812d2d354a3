"""Training scenes: photographs, varied until they cover what video shows."""

import logging
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from calibration.data.crops import Tiles, noise_for, sometimes, squares, uniform
from calibration.data.reading import PHOTO_SHORT_SIDE
from calibration.data.regions import find_detail, find_skin, near_detail
from calibration.hardware import constant
from engines.networks.segmenter import SIDE, Segmenter, load_segmenter
from engines.tensors import to_batch

log = logging.getLogger(__name__)

# A crop's side, in short sides of its photograph. Portraits shrink to the size of a face in a call.
SCENE_SPANS, PORTRAIT_SPANS = (0.45, 1.1), (0.6, 1.7)
MAX_TILT = 8
PORTRAIT_CHANCE, WALL_CHANCE, MOVED_SITTER_CHANCE = 0.3, 0.2, 0.7
CUT_OUT_CHANCE = 0.07
BEIGE_CHANCE, BLUR_CHANCE, BACKDROP_CHANCE, FAR_CHANCE = 0.13, 0.07, 0.25, 0.3
NIGHT_CHANCE, HAZE_CHANCE, GLARE_CHANCE = 0.08, 0.12, 0.1
BEIGE = 1.2, 0.95, 0.75, 0, 0  # times grey; then the two masks
BLACK_HAIR, PALE_SKIN = 0.1, 0.6  # lightnesses
PALE_SKIN_SATURATION = 2.2  # which brings the palest foreheads within the colours of skin
PORTRAIT_SKIN = 0.012  # the share of a photograph that makes it a portrait, if none are named


@dataclass(frozen=True)
class Batch:
    """Crops [N, 3, S, S] in 0..1, noise [N, 4, S/4, S/4], and a mask of skin [N, 1, S, S]."""

    photos: Tensor
    noise: Tensor
    skin: Tensor
    captions: Tensor | None = None  # a mask like that of skin


def _people(photo: np.ndarray, segmenter: Segmenter, named: bool) -> np.ndarray | None:
    small = to_batch([cv2.resize(photo, (SIDE, SIDE), interpolation=cv2.INTER_AREA)]) / 255
    people = segmenter(small)
    skin = find_skin(small) * near_detail(find_detail(small)) * F.avg_pool2d(people, 2)
    if not named and skin.mean() < PORTRAIT_SKIN:
        return None
    return cv2.resize((people[0, 0] * 255).byte().numpy(), photo.shape[1::-1])


def _skin(photo: np.ndarray, people: np.ndarray) -> np.ndarray:
    """Found before the exposure is varied. Outside people, its colour is wood, food or a wall."""
    rgb = to_batch([photo]) / 255
    grey = rgb.mean(1, keepdim=True)
    pale = find_skin(grey.lerp(rgb, PALE_SKIN_SATURATION) * (grey > PALE_SKIN))
    skin = find_skin(rgb * (grey > BLACK_HAIR)).maximum(pale)[0, 0].numpy()
    return (cv2.resize(skin, photo.shape[1::-1]) * people).astype(np.uint8)


def ellipse_distance(scenes: Tensor) -> Tensor:
    """[N, 1, S, S]: 0 at the middle of a random ellipse in each scene, and 1 on its edge."""
    shape = [len(scenes), 1, *scenes.shape[2:]]
    stretch = torch.eye(2, 3, device=scenes.device) * uniform(1, 2.5, scenes, 2)[..., 0]
    ellipses = stretch + uniform(-0.9, 0.9, scenes, 6).view(-1, 2, 3)
    return F.affine_grid(ellipses, shape, align_corners=False).norm(dim=3)[:, None]


def backdrops(scenes: Tensor) -> Tensor:
    """[N, 3, 1, 1]: colours such as white, black or a green screen."""
    return uniform(-0.6, 1.4, scenes, 3).clamp(0, 1)


def _before_walls(scenes: Tensor) -> Tensor:
    """Video has more bare wall than photographs do."""
    subject = ((1 - ellipse_distance(scenes)) * 30).clamp(0, 1)
    light = torch.randn(len(scenes), 1, 3, 3, device=scenes.device) * 0.025
    wall = scenes[:, :3].mean((2, 3), keepdim=True) + uniform(-0.2, 0.5, scenes)
    wall = sometimes(BACKDROP_CHANCE, backdrops(scenes), wall)
    wall = wall + F.interpolate(light, scenes.shape[2:], mode="bilinear", align_corners=True)
    return F.pad(wall.clamp(0, 1), [0, 0, 0, 0, 0, 2]).lerp(scenes, subject)


def _beige(scenes: Tensor) -> Tensor:
    """Rooms of wood and plaster, so that colour alone does not make skin."""
    tint = constant(BEIGE, scenes.device).view(1, -1, 1, 1)
    return scenes.lerp(tint * scenes[:, :3].mean(1, keepdim=True), uniform(0.5, 1, scenes))


def _out_of_focus(scenes: Tensor) -> Tensor:
    small = F.avg_pool2d(F.avg_pool2d(scenes, 4), 3, 1, 1, count_include_pad=False)
    return F.interpolate(small, scenes.shape[2:], mode="bilinear")


def _farther(sitters: Tensor, times: int) -> Tensor:
    small = F.avg_pool2d(sitters, times)
    spare = sitters.shape[2] - small.shape[2]
    return F.pad(small, [spare // 2, spare - spare // 2] * 2)


def poorly_lit(photos: Tensor) -> Tensor:
    """With a camera's colour casts; and some at night, hazy, or so pale that little stands out."""
    cast = photos.mean(1, keepdim=True).lerp(photos, uniform(0.6, 1.35, photos))
    photos = sometimes(0.5, (cast * uniform(0.9, 1.1, photos, 3)).clamp(0, 1), photos)
    hazy = photos.lerp(uniform(0.35, 0.85, photos), uniform(0.35, 0.65, photos))
    glaring = (photos ** uniform(0.4, 0.7, photos) * uniform(0.9, 1.15, photos)).clamp(max=1)
    night = photos ** uniform(1, 1.8, photos) * uniform(0.15, 0.55, photos)
    photos = sometimes(HAZE_CHANCE, hazy, sometimes(GLARE_CHANCE, glaring, photos))
    return sometimes(NIGHT_CHANCE, night, photos)


def _exposed(photos: Tensor) -> Tensor:
    contrast = uniform(0.55, 1.15, photos)
    photos = photos ** uniform(0.7, 1.4, photos) * contrast * uniform(0.93, 1.07, photos, 3)
    return (photos + uniform(0, 1, photos) * (1 - contrast)).clamp(0, 1)


class Scenes:
    """Draws batches of augmented crops, some with bare walls and some with people."""

    def __init__(
        self, photos: Mapping[str, np.ndarray], portraits: Collection[str], device: torch.device
    ) -> None:
        """Without named `portraits`, they are found by the segmenter, which takes food for one."""
        self.device, segmenter = device, load_segmenter()
        if set(portraits) - {Path(name).stem for name in photos}:
            log.warning("some of the recipe's portraits are not among the photographs")
        scenes, sitters = list[np.ndarray](), list[np.ndarray]()
        for name, photo in photos.items():
            named = Path(name).stem in portraits
            people = _people(photo, segmenter, named) if named or not portraits else None
            nobody = np.zeros_like(photo[..., :2])
            masks = nobody if people is None else np.dstack([people, _skin(photo, people)])
            tiles = squares(np.dstack([photo, masks]), PHOTO_SHORT_SIDE)
            for tile in tiles:
                (sitters if tile[..., 3].mean() > 20 else scenes).append(tile)
        self._scenes = Tiles(scenes or sitters, device)
        self._sitters = Tiles(sitters, device) if sitters else None

    def plain(self, count: int, side: int) -> Tensor:
        """[N, 3, S, S]: crops with no portraits, as they were taken."""
        return self._scenes.crops(count, side, SCENE_SPANS, MAX_TILT)[:, :3]

    def draw(self, count: int, side: int, portraits: float = PORTRAIT_CHANCE) -> Batch:
        scenes = self._scenes.crops(count, side, SCENE_SPANS, MAX_TILT)
        # Other hues, so that a few hundred photographs are not learnt by heart.
        swapped = torch.cat([scenes[:, :3].flip(1), torch.zeros_like(scenes[:, 3:])], 1)
        scenes = sometimes(0.12, swapped, scenes)
        scenes = sometimes(WALL_CHANCE, _before_walls(scenes), scenes)
        scenes = sometimes(BEIGE_CHANCE, _beige(scenes), scenes)
        scenes = sometimes(BLUR_CHANCE, _out_of_focus(scenes), scenes)
        if self._sitters:
            sitters = self._sitters.crops(count, side, PORTRAIT_SPANS, MAX_TILT)
            # People are often lit more or less than their room.
            lit = torch.cat([sitters[:, :3] * uniform(0.65, 1.3, sitters), sitters[:, 3:]], 1)
            lit = sometimes(FAR_CHANCE, sometimes(0.5, _farther(lit, 2), _farther(lit, 3)), lit)
            moved = scenes.lerp(lit.clamp(0, 1), lit[:, 3:4])
            scenes = sometimes(portraits, sometimes(MOVED_SITTER_CHANCE, moved, sitters), scenes)
        scenes = sometimes(CUT_OUT_CHANCE, _before_walls(scenes), scenes)  # now with people too
        photos = _exposed(scenes[:, :3]).contiguous(memory_format=torch.channels_last)
        return Batch(photos, noise_for(photos), scenes[:, 4:])
