"""Teaching the keyer to find skin and captions."""

from collections import deque
from typing import cast

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from calibration.data.captions import Captions
from calibration.data.crops import sometimes, uniform
from calibration.data.scenes import Batch
from calibration.hardware import constant, mixed_precision
from calibration.losses.objective import Lesson
from calibration.methods.method import Materials, Method
from calibration.recipe import StyleRecipe
from engines.networks.keyer import CAPTION, MATTE_CELL, SKIN, Keyer

PORTRAITS, NEW_SCENES = 0.45, 0.3  # chances
KEPT_BATCHES = 150
SMALLEST_CROP = 0.55  # of the largest. A smaller crop shows the same scene, with smaller faces.
MISSED_SKIN = 2.0  # against a false find: a green cheek is worse than a beige wall


class Keying(Method):
    """The skin is model-labelled, and the captions are made up."""

    family = architecture = "keyer"
    weights = {"skin": 1.0, "caption": 1.0}

    def __init__(self, materials: Materials) -> None:
        super().__init__(materials)
        self.student.vectors.requires_grad_(False)
        self._captions = Captions(materials.device)
        self._drawn = deque[Batch](maxlen=KEPT_BATCHES)

    def _scenes(self, random: np.random.Generator) -> Batch:
        """Drawing scenes takes longer than learning from them, so each serves several times."""
        if not self._drawn or random.random() < NEW_SCENES:
            side = round(self.recipe.crop * random.uniform(SMALLEST_CROP, 1) / 8) * 8
            self._drawn.append(self.materials.scenes.draw(self.recipe.batch, side, PORTRAITS))
        return self._drawn[random.integers(len(self._drawn))]

    def _examples(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Photographs [N, 3, S, S], in the light that cameras meet, and mattes [N, 2, S, S]."""
        photos, skin = batch.photos, batch.skin
        photos = photos.mean(1, keepdim=True).lerp(photos, uniform(0.55, 1.4, photos))
        photos = photos * sometimes(0.25, uniform(0.3, 1, photos), uniform(0.9, 1.45, photos))
        photos = photos * uniform(0.88, 1.12, photos, 3)
        photos = sometimes(0.3, F.avg_pool2d(photos, 3, 1, 1, count_include_pad=False), photos)
        photos = (photos + torch.randn_like(skin) * uniform(0, 0.015, photos)).clamp(0, 1)
        photos, captions = self._captions.over(photos, 0.15)
        return photos, torch.cat([skin * (1 - captions), captions], 1)

    def lesson(self, style: StyleRecipe, random: np.random.Generator) -> Lesson:
        photos, mattes = self._examples(self._scenes(random))
        cells, wanted = (F.avg_pool2d(x, MATTE_CELL) for x in (photos, mattes))
        with mixed_precision(photos.device):
            logits = cast(Keyer, self.student.network).logits(photos, cells)
        misses = constant((MISSED_SKIN, 1), photos.device).view(2, 1, 1)
        errors = F.binary_cross_entropy_with_logits(
            logits, wanted, reduction="none", pos_weight=misses
        ).mean((0, 2, 3))
        return {"skin": errors[SKIN], "caption": errors[CAPTION]}, photos.new_zeros(())
