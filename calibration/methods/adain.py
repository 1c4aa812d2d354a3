"""Adaptive instance normalisation: a painter and an encoder that learn from many style images."""

import copy
from typing import cast

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from calibration.data.crops import Tiles, sometimes, squares, uniform
from calibration.data.patterns import make_pattern
from calibration.data.reading import shrunk
from calibration.hardware import mixed_precision
from calibration.losses.objective import Lesson, judged_side
from calibration.losses.texture_objective import TARGET_CROPS, WEIGHTS, TextureObjective
from calibration.methods.method import Materials, Method, Student, painter
from calibration.ranges import calibrated
from calibration.recipe import StyleRecipe
from engines.networks.any_painter import AnyPainter
from engines.networks.generator import AnyStyleGenerator
from engines.styles.file import Style

TILE = 256
PATTERN_SHARE = 0.14
CALIBRATED_PAINTINGS = 48
BOLDNESS = 1.3  # an encoder that is unsure of a style image hedges towards the average style


def _tiles(painting: np.ndarray) -> list[np.ndarray]:
    """At each scale that the style image has the pixels for."""
    sides = sorted({min(side, *painting.shape[:2]) for side in (TILE, 340, 440, 560)})
    return [tile for side in sides for tile in squares(shrunk(painting, side), TILE)]


def _boldness(tile: np.ndarray) -> float:
    """How much of it has marks. Smooth old masters teach little but a palette."""
    luma = cv2.cvtColor(tile, cv2.COLOR_RGB2GRAY).astype(np.float32)
    return float(np.median(np.abs(luma - cv2.GaussianBlur(luma, (0, 0), 3)))) + 1


def _restyled(paintings: Tensor) -> Tensor:
    """Other colours, contrasts and directions, so that a few hundred style images stand for all."""
    grey = paintings.mean(1, keepdim=True)
    chroma, turn = paintings - grey, uniform(0, 2 * torch.pi, paintings)
    sideways = (chroma.roll(1, 1) - chroma.roll(-1, 1)) / 3**0.5
    chroma = sometimes(0.4, chroma * turn.cos() + sideways * turn.sin(), chroma)
    chroma = sometimes(0.06, chroma * 0, chroma * uniform(0.8, 1.7, paintings))
    varied = sometimes(0.08, 1 - grey, grey) + chroma
    mean = varied.mean((1, 2, 3), keepdim=True)
    varied = (varied - mean) * uniform(0.9, 1.6, paintings) + mean.lerp(
        uniform(0.3, 0.8, mean), 0.6
    )
    sharper = varied + (varied - F.avg_pool2d(varied, 7, 1, 3, count_include_pad=False))
    varied = sometimes(0.2, sharper, varied)
    return sometimes(0.7, sometimes(0.3, varied.mT, varied).clamp(0, 1), paintings)


class Paintings:
    """An endless supply of style images, made from a collection."""

    def __init__(self, materials: Materials) -> None:
        collection, random = (
            materials.many_paintings(),
            np.random.default_rng(materials.recipe.seed),
        )
        tiles = [tile for painting in collection for tile in _tiles(painting)]
        odds = [min(_boldness(tile), 12) for tile in tiles]
        patterns = [make_pattern(TILE, random) for _ in range(len(tiles) // 6 + 1)]
        odds += [sum(odds) * PATTERN_SHARE / (1 - PATTERN_SHARE) / len(patterns)] * len(patterns)
        self._tiles = Tiles(tiles + patterns, materials.device, odds)

    def plain(self, count: int, side: int) -> Tensor:
        return self._tiles.crops(count, side, (0.75 * side / TILE, 1.2 * side / TILE), 12)

    def draw(self, count: int, side: int) -> Tensor:
        return _restyled(self.plain(count, side)).contiguous(memory_format=torch.channels_last)


def encoded(student: Student, paintings: Tensor) -> Tensor:
    """The style vectors of style images [N, 3, H, W], by the student's encoder."""
    with mixed_precision(paintings.device):
        return cast(AnyStyleGenerator, student.network).encode(paintings)


class AnyStyleMethod(Method):
    """Its styles are style images that the trained network has encoded."""

    learns_collection = True

    def __init__(self, materials: Materials) -> None:
        super().__init__(materials)
        self.student.vectors.clear()
        self._paintings = Paintings(materials)

    def vector(self, student: Student, style: StyleRecipe) -> Tensor:
        return encoded(student, self.materials.painting(style))[0].float()

    def calibrated(self, styles: list[Style], student: Student) -> list[Style]:
        others = encoded(student, self._paintings.draw(CALIBRATED_PAINTINGS, TILE)).float()
        return calibrated(styles, self.materials.scenes, others.unbind())


class Adain(AnyStyleMethod):
    """Each group of a batch has a style image of its own, drawn from the collection."""

    family, architecture, weights = "adain", "any-painter", WEIGHTS
    usual_recipe, replayable = {"groups": 2}, True

    def __init__(self, materials: Materials) -> None:
        super().__init__(materials)
        samples = self._paintings.draw(TARGET_CROPS, judged_side(self.recipe))
        self.objectives["any"] = TextureObjective(
            self.recipe,
            self.recipe.styles[0],
            materials.loss_networks,
            samples,
            any_painting=True,
        )

    def _first_student(self) -> Student:
        student, start = super()._first_student(), self.materials.start
        if start and not student.network.painting_side:
            vectors = torch.stack([torch.tensor(style.vector) for style in start])
            settings = student.network.settings
            network = AnyPainter(
                settings["width"], settings["blocks"], "graded" in settings, "outlined" in settings
            )
            network.adopt(student.network, vectors)
            return Student(self.architecture, network)
        return student

    def finished(self, student: Student) -> Student:
        if any(style.network.painting_side for style in self.materials.start):
            return student  # its start was made bold already
        student = copy.deepcopy(student)
        usual = encoded(student, self._paintings.draw(CALIBRATED_PAINTINGS, TILE)).mean(0)
        cast(AnyPainter, student.network).embolden(usual, BOLDNESS)
        return student

    def lesson(self, style: StyleRecipe, random: np.random.Generator) -> Lesson:
        paintings = self._paintings.draw(self.recipe.groups, judged_side(self.recipe))
        paint = painter(self.student.network, encoded(self.student, paintings))
        return self.objectives["any"](paint, self.materials.batch(), paintings)
