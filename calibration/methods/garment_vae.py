"""The garment VAE. From a reference's code, it must reconstruct the style, and a garment in it."""

from typing import cast

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from calibration.data.crops import noise_for
from calibration.hardware import mixed_precision
from calibration.losses.objective import Lesson
from calibration.losses.perceptual import kl_loss, sampled
from calibration.methods.adain import TILE, AnyStyleMethod
from calibration.methods.method import Materials, painter
from calibration.recipe import StyleRecipe
from engines.networks import garment_vae, load_network
from engines.styles.catalogue import any_painting_style

FIRST_REFERENCES, KEPT_REFERENCES, NEW_EACH_STEP, CODES_EACH_STEP = 128, 8192, 4, 128


class GarmentVae(AnyStyleMethod):
    """Trains the code's two small MLPs. The AdaIN network round them is frozen."""

    family = architecture = "garment-vae"
    weights = {"style": 1.0, "garment": 1.0, "kl": 0.0015}
    usual_recipe = {"batch": 1, "crop": 128, "learning_rate": 3e-3}
    gpu_recipe = {"batch": 8}

    def __init__(self, materials: Materials) -> None:
        super().__init__(materials)
        self._network = network = cast(garment_vae.GarmentVae, self.student.network)
        network.load_state_dict(load_network(any_painting_style()).state_dict(), strict=False)
        network.to(materials.device)
        self._seen = list(self._described(FIRST_REFERENCES))
        network.standardise(torch.stack(self._seen))

    def _described(self, count: int) -> Tensor:
        with torch.no_grad(), mixed_precision(self.materials.device):
            return self._network.described(self._paintings.draw(count, TILE)).float()

    def lesson(self, style: StyleRecipe, random: np.random.Generator) -> Lesson:
        network, photos = self._network, self.materials.plain_photos()
        # Reading a reference is most of a step's cost, so each is used many times.
        self._seen = [*self._seen[-KEPT_REFERENCES:], *self._described(NEW_EACH_STEP)]
        wanted = torch.stack(
            [self._seen[n] for n in random.integers(len(self._seen), size=CODES_EACH_STEP)]
        )
        posterior = network.posterior(wanted)
        vectors, noise = network.vectors(sampled(*posterior)), noise_for(photos)
        ours, theirs = (
            painter(network, v[: len(photos)])(photos, noise) for v in (vectors, wanted)
        )
        return {
            "style": ((vectors - wanted) / network.spread).square().mean(),
            "garment": F.mse_loss(ours, theirs),
            "kl": kl_loss(*posterior),
        }, photos.new_zeros(())
