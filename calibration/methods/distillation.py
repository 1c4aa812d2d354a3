"""Distillation: the real-time painter learns to paint as a slower network does."""

import numpy as np
import torch
from torch import Tensor

from calibration.data.crops import window
from calibration.data.scenes import Batch
from calibration.losses.objective import Lesson, judged_corner, judged_side
from calibration.losses.texture_objective import WEIGHTS, TextureObjective
from calibration.methods.method import Materials, Method, painter
from calibration.recipe import StyleRecipe
from engines.errors import UsageError
from engines.networks import load_network

SAMPLES = 16


class Distillation(Method):
    """Copying pixels alone would blur every stroke whose place it cannot guess."""

    family, shipped_start = "cin", True
    weights = WEIGHTS | {"imitation": 5.0, "face": 0.0, "blotch": 0.0, "content": 0.5}

    def __init__(self, materials: Materials) -> None:
        super().__init__(materials)
        if (teacher := materials.teacher) is None:
            raise UsageError("distillation needs a style to learn from: give --from")
        network = load_network(teacher).to(materials.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._teach = painter(network, torch.tensor(teacher.vector, device=materials.device)[None])
        samples = torch.cat(
            [self._taught(materials.scenes.draw(1, self.recipe.crop)) for _ in range(SAMPLES)]
        )
        samples = window(samples, 0, 0, judged_side(self.recipe))
        self.objectives["teacher"] = TextureObjective(
            self.recipe,
            self.recipe.styles[0],
            materials.loss_networks,
            samples,
            any_painting=True,
        )

    def _taught(self, batch: Batch) -> Tensor:
        return self._teach(batch.photos, batch.noise)

    def lesson(self, style: StyleRecipe, random: np.random.Generator) -> Lesson:
        taught = self._taught(batch := self.materials.batch())
        examples = window(taught, *judged_corner(taught.device), judged_side(self.recipe))
        paint = self.student.painter(style.name)
        return self.objectives["teacher"](paint, batch, examples, taught)
