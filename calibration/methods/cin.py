"""Conditional instance normalisation: one painter, and a vector for each style image."""

import numpy as np

from calibration.data.crops import painting_crops
from calibration.losses.objective import Lesson, PainterObjective, judged_side
from calibration.losses.texture_objective import TARGET_CROPS, WEIGHTS, TextureObjective
from calibration.methods.method import Materials, Method, slot
from calibration.recipe import StyleRecipe


class Cin(Method):
    """Each style has its own vector and objective, and all share the network."""

    family, weights, shipped_start = "cin", WEIGHTS, True
    replayable = True
    usual_recipe = {"weights": {"gram": 1.5, "shapes": 1.9, "motif": 3, "face": 2.5}}

    def __init__(self, materials: Materials) -> None:
        super().__init__(materials)
        self._paintings = {style.name: materials.painting(style) for style in self.recipe.styles}
        for style in self.recipe.styles:
            self.objectives[slot(style.name)] = self._objective(style)

    def _objective(self, style: StyleRecipe) -> PainterObjective:
        painting, side = self._paintings[style.name], judged_side(self.recipe)
        samples = painting_crops(painting, TARGET_CROPS, side, style.tilt)
        return TextureObjective(self.recipe, style, self.materials.loss_networks, samples)

    def lesson(self, style: StyleRecipe, random: np.random.Generator) -> Lesson:
        paint, painting = self.student.painter(style.name), self._paintings[style.name]
        return self.objectives[slot(style.name)](paint, self.materials.batch(), painting)
