"""Zhu's CycleGAN: two generators undo each other, and a PatchGAN judges each one's pictures."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from calibration.data.crops import noise_for, window
from calibration.data.scenes import Batch
from calibration.losses.discriminators import PatchGan
from calibration.losses.objective import Lesson, judged_corner, judged_side
from calibration.losses.temporal import Paint
from calibration.losses.texture_objective import TARGET_CROPS, WEIGHTS, TextureObjective
from calibration.methods.method import Materials, Method, Student
from calibration.methods.published.guides import GUIDES
from calibration.methods.published.translation import SMALL, Translation, Unpaired
from calibration.recipe import StyleRecipe

REPLAYED = 50


class ReplayBuffer:
    """Shows a discriminator older fakes too, so that training does not go in circles."""

    def __init__(self, size: int = REPLAYED) -> None:
        self._size = size
        self._kept: list[Tensor] = []

    def exchange(self, fakes: Tensor, random: np.random.Generator) -> Tensor:
        shown = []
        for fake in fakes.detach():
            if len(self._kept) < self._size:
                self._kept.append(fake.clone())
            elif random.random() < 0.5:
                place = random.integers(self._size)
                self._kept[place], fake = fake.clone(), self._kept[place]
            shown.append(fake)
        return torch.stack(shown)


class PaperCycleGan(Unpaired):
    """With the paper's ResNet generators, and its adversarial, cycle and identity losses."""

    family, architecture, gpu_recipe = "cyclegan", "resnet", {}
    usual_recipe = Translation.usual_recipe
    small_recipe = SMALL | {"critic": {"width": 24}}
    # The paper's 10 and 5 are for pixels from -1 to 1, and these are from 0 to 1.
    weights = GUIDES | {"adversarial": 1.0, "cycle": 20.0, "identity": 10.0}

    def __init__(self, materials: Materials) -> None:
        super().__init__(materials)
        self.student.back = self._back = Student(*self._new_generator())
        self._back.vectors["photo"] = self._back.network.neutral_style()
        self._critics = [self._critic(PatchGan) for _ in range(2)]
        self.objectives.update({"paintings": self._critics[0], "photos": self._critics[1]})
        self._buffers = ReplayBuffer(), ReplayBuffer()

    def _batch(self) -> Batch:
        photos = self.materials.plain_photos(self._spans(self.recipe.crop))
        return Batch(photos, noise_for(photos), torch.zeros_like(photos[:, :1]))

    def _judged(self) -> tuple[Tensor | int, Tensor | int, int]:
        """The top, the left and the side of what the discriminators see."""
        return 0, 0, self.recipe.crop

    def _more(self, paint: Paint, batch: Batch, painted: Tensor) -> Lesson:
        return self._guided(painted, batch.photos), painted.new_zeros(())

    def lesson(self, style: StyleRecipe, random: np.random.Generator) -> Lesson:
        batch = self._batch()
        paint, unpaint = self.student.painter(style.name), self._back.painter("photo")
        photos, paintings = batch.photos, self._paintings(self.recipe.batch, self.recipe.crop)
        both, noise = torch.cat([photos, paintings]), torch.cat([batch.noise, noise_for(paintings)])
        painted, same_paintings = paint(both, noise).chunk(2)
        same_photos, unpainted = unpaint(both, noise).chunk(2)
        photo_noise, painting_noise = noise.chunk(2)
        cycled = torch.cat([unpaint(painted, photo_noise), paint(unpainted, painting_noise)])

        losses, own = self._more(paint, batch, painted)
        losses["cycle"] = 2 * F.l1_loss(cycled, both)
        losses["identity"] = F.l1_loss(same_photos, photos) + F.l1_loss(same_paintings, paintings)
        losses["adversarial"] = torch.zeros_like(own)
        judged, pairs = self._judged(), ((paintings, painted), (photos, unpainted))
        for critic, buffer, pair in zip(self._critics, self._buffers, pairs, strict=True):
            real, fake = (window(pictures, *judged) for pictures in pair)
            losses["adversarial"] = losses["adversarial"] + critic.painter_loss(fake)
            own = own + critic.own_loss(real, buffer.exchange(fake, random)) / 2
        return losses, own


class CycleGan(PaperCycleGan):
    """The real-time painter also answers to the losses of the other built-in styles.

    Against the PatchGANs alone, so small a generator only tints the photograph.
    """

    architecture, shipped_start = "painter", True
    usual_recipe = {"batch": 1, "crop": 168, "learning_rate": 6e-4, "short_side": 340}
    gpu_recipe, small_recipe = Method.gpu_recipe, {}
    network_settings = {"width": 64, "versatile": True}
    weights = WEIGHTS | {"adversarial": 0.12, "cycle": 0.4, "identity": 0.2, "hue": 0.06}
    # A whole collection's Gram matrices and palette, matched in every crop, come out as speckle.
    weights |= {"shapes": 1.5, "texture": 0.5, "gram": 0.0, "palette": 0.3, "motif": 2.0}
    weights |= {"content": 0.08, "structure": 0.15, "face": 1.0, "steadiness": 1.2}

    def __init__(self, materials: Materials) -> None:
        super().__init__(materials)
        samples = self._paintings(2 * TARGET_CROPS, judged_side(self.recipe))
        self._style_loss = TextureObjective(
            self.recipe, self.recipe.styles[0], materials.loss_networks, samples
        )
        self.objectives["likeness"] = self._style_loss

    def _batch(self) -> Batch:
        return self.materials.batch()

    def _judged(self) -> tuple[Tensor | int, Tensor | int, int]:
        return *judged_corner(self.materials.device), judged_side(self.recipe)

    def _more(self, paint: Paint, batch: Batch, painted: Tensor) -> Lesson:
        side_by_side = torch.cat(self._paintings(4, self.recipe.crop).unbind(), 2)[None]
        return self._style_loss(paint, batch, side_by_side, whole=painted)
