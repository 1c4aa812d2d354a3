"""Teaching the keyer to find skin and captions, and then figures."""

from collections import deque
from typing import cast

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from calibration.data.captions import Captions
from calibration.data.crops import random_window, sometimes, uniform
from calibration.data.figures import with_figures
from calibration.data.scenes import Batch
from calibration.hardware import constant, mixed_precision
from calibration.losses.objective import Lesson
from calibration.methods.method import Materials, Method
from calibration.recipe import StyleRecipe
from engines.errors import UsageError
from engines.networks.keyer import MATTE_CELL, Keyer

PORTRAITS, NEW_SCENES = 0.45, 0.3  # chances
KEPT_BATCHES = 150
SMALLEST_CROP = 0.55  # of the largest. A smaller crop shows the same scene, with smaller faces.
MISSED_SKIN = 2.0  # against a false find: a green cheek is worse than a beige wall
MISSED_FIGURE, NEW_FIGURES = 2.0, 0.06  # likewise; and a chance


class Keying(Method):
    """The skin is model-labelled, and the captions and figures are made up.

    An `outlined` keyer learns only figures, so it must start from one that knows the rest.
    """

    family = architecture = "keyer"
    weights = {"skin": 1.0, "caption": 1.0, "figure": 1.0}

    def __init__(self, materials: Materials) -> None:
        super().__init__(materials)
        self.student.vectors.requires_grad_(False)
        self._captions = Captions(materials.device)
        self._drawn = deque[Batch](maxlen=KEPT_BATCHES)
        self._figures = deque[Tensor](maxlen=KEPT_BATCHES)
        self._keyer = cast(Keyer, self.student.network)
        if self._keyer.figures and not materials.start:
            raise UsageError("an outlined keyer needs a trained one to start from: give --start")

    def _scenes(self, random: np.random.Generator) -> Batch:
        """Drawing scenes takes longer than learning from them, so each serves several times."""
        if not self._drawn or random.random() < NEW_SCENES:
            side = round(self.recipe.crop * random.uniform(SMALLEST_CROP, 1) / 8) * 8
            self._drawn.append(self.materials.scenes.draw(self.recipe.batch, side, PORTRAITS))
        return self._drawn[random.integers(len(self._drawn))]

    def _examples(self, photos: Tensor, matte: Tensor) -> tuple[Tensor, Tensor]:
        """Photographs [N, 3, S, S], in the light that cameras meet, and mattes [N, 2, S, S]."""
        photos = photos.mean(1, keepdim=True).lerp(photos, uniform(0.55, 1.4, photos))
        photos = photos * sometimes(0.25, uniform(0.3, 1, photos), uniform(0.9, 1.45, photos))
        photos = photos * uniform(0.88, 1.12, photos, 3)
        photos = sometimes(0.3, F.avg_pool2d(photos, 3, 1, 1, count_include_pad=False), photos)
        photos = (photos + torch.randn_like(matte) * uniform(0, 0.015, photos)).clamp(0, 1)
        photos, captions = self._captions.over(photos, 0.15)
        return photos, torch.cat([matte * (1 - captions), captions], 1)

    def _figure_examples(self, random: np.random.Generator) -> tuple[Tensor, Tensor]:
        """As `_examples`, with one matte. Making them takes 15 times as long as a step."""
        scenes, count, side = self.materials.scenes, self.recipe.batch, self.recipe.crop
        if not self._figures or random.random() < NEW_FIGURES:
            made = with_figures(scenes.draw(count, side).photos, scenes.plain(count, side))
            self._figures.append(torch.cat(self._examples(*made), 1)[:, :4])
        both = random_window(self._figures[random.integers(len(self._figures))], side - 24)
        photos, figures = (both.flip(3) if random.random() < 0.5 else both).split(3, 1)
        photos = (photos * uniform(0.85, 1.15, photos, 3)).clamp(0, 1)
        return photos.contiguous(memory_format=torch.channels_last), figures

    def lesson(self, style: StyleRecipe, random: np.random.Generator) -> Lesson:
        if finder := self._keyer.figures:
            (photos, mattes), misses = self._figure_examples(random), {"figure": MISSED_FIGURE}
        else:
            batch, misses = self._scenes(random), {"skin": MISSED_SKIN, "caption": 1}
            photos, mattes = self._examples(batch.photos, batch.skin)
        cells, wanted = (F.avg_pool2d(x, MATTE_CELL) for x in (photos, mattes))
        with mixed_precision(photos.device):
            logits = (finder or self._keyer.logits)(photos, cells)
        costs = constant(tuple(misses.values()), photos.device).view(-1, 1, 1)
        errors = F.binary_cross_entropy_with_logits(
            logits, wanted, reduction="none", pos_weight=costs
        ).mean((0, 2, 3))
        return dict(zip(misses, errors, strict=True)), photos.new_zeros(())
