"""Teaching the person segmenter to tell clothes from skin, hair and the rest."""

from typing import cast

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from calibration.data.crops import sometimes, uniform
from calibration.data.labelled import LabelledTiles
from calibration.losses.objective import Lesson
from calibration.methods.method import Materials, Method, Student
from calibration.recipe import StyleRecipe
from engines.networks.clothes import ClothesSegmenter
from engines.networks.segmenter import load_segmenter
from engines.styles.file import Style

CLOTHES, BODY, BACKGROUND = CLASSES = range(3)
PORTRAIT_SHARE = 0.33  # of a standing figure's height
_NOBODY = {"null", "background", "none", "unknown"}
_NOT_CLOTHES = {"skin", "hair", "face", "arm", "arms", "leg", "legs", "neck", "hat", "accessories"}
_NOT_CLOTHES |= {"bag", "purse", "wallet", "glasses", "sunglasses", "watch"}
_NOT_CLOTHES |= {"bracelet", "earrings", "necklace", "ring"}
_NOT_CLOTHES |= {"shoe", "shoes", "boots", "clogs", "flats", "heels", "loafers", "pumps", "sandals"}
_NOT_CLOTHES |= {"sneakers", "wedges"}


def class_of(label: str) -> int:
    """BACKGROUND, BODY or CLOTHES, by the words in a dataset's name for a label."""
    words = set(label.lower().replace("_", " ").replace("-", " ").split())
    return BACKGROUND if words & _NOBODY else BODY if words & _NOT_CLOTHES else CLOTHES


def _head_and_shoulders(labels: np.ndarray) -> tuple[slice, slice]:
    rows, columns = np.nonzero(labels != BACKGROUND)
    if (side := int(PORTRAIT_SHARE * np.ptp(rows)) if len(rows) else 0) < 16:
        return slice(None), slice(None)
    top = max(rows.min() - side // 10, 0)
    left = max(int(np.median(columns[rows < rows.min() + side // 3])) - side // 2, 0)
    return slice(top, top + side), slice(left, left + side)


class Clothes(Method):
    """Fine-tunes the segmenter on labelled photographs, for three classes."""

    family = architecture = "clothes"
    weights = {"classes": 1.0, "overlap": 1.0}
    usual_recipe = {"batch": 7, "crop": 192, "learning_rate": 4e-3}
    gpu_recipe = {"batch": 32}

    def __init__(self, materials: Materials) -> None:
        super().__init__(materials)
        self.student.vectors.requires_grad_(False)
        self._network = cast(ClothesSegmenter, self.student.network)
        self._network.body.load_state_dict(load_segmenter().state_dict())
        photos, maps = materials.photos, materials.label_maps()
        heads = {name: _head_and_shoulders(maps[name]) for name in photos}
        portraits = ({name: of[name][box] for name, box in heads.items()} for of in (photos, maps))
        self._figures, self._portraits = (
            LabelledTiles(own, labels, len(CLASSES), materials.device, padding=BACKGROUND)
            for own, labels in ((photos, maps), portraits)
        )

    def _examples(self) -> tuple[Tensor, Tensor]:
        """From a figure in a street to a face in a call."""
        side, near = self.recipe.crop, self.recipe.batch // 2
        parts = [self._figures.crops(self.recipe.batch - near, side, (0.65, 1.2), 12)]
        parts += [self._portraits.crops(near, side, (0.55, 1.15), 15)] if near else []
        photos, labels = map(torch.cat, zip(*parts, strict=True))
        # The portraits are enlarged, and their blur must not be what tells them apart.
        detail = photos - F.avg_pool2d(photos, 3, 1, 1, count_include_pad=False)
        return photos + uniform(-1, 2.5, photos) * detail, labels

    def lesson(self, style: StyleRecipe, random: np.random.Generator) -> Lesson:
        photos, labels = self._examples()
        dyed = photos[:, torch.randperm(3)] * uniform(0.3, 1.3, photos, 3) + uniform(
            0, 0.3, photos, 3
        )
        photos = sometimes(0.4, torch.where(labels[:, None] == CLOTHES, dyed, photos), photos)
        photos = (
            photos.clamp(0, 1) ** uniform(0.65, 1.5, photos) * uniform(0.88, 1.12, photos, 3)
        ).clamp(0, 1)
        logits = self._network.logits(photos.contiguous(memory_format=torch.channels_last))
        chance, wanted = logits.softmax(1)[:, CLOTHES], labels == CLOTHES
        both = (chance * wanted).sum()
        overlap = 1 - both / (chance.sum() + wanted.sum() - both + 1)
        return {"classes": F.cross_entropy(logits, labels), "overlap": overlap}, photos.new_zeros(
            ()
        )

    def calibrated(self, styles: list[Style], student: Student) -> list[Style]:
        """It runs beside the step, in FP32."""
        return styles
