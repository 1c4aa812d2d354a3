"""Zhu's CycleGAN: two generators undo each other, and a PatchGAN judges each one's pictures."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from calibration.critics import PatchGan
from calibration.crops import Tiles, grain_for, shrunk, squares, window
from calibration.legibility import structure_losses
from calibration.methods.method import Materials, Method, Student
from calibration.objective import Lesson, judged_corner, judged_side
from calibration.recipe import StyleRecipe
from calibration.regions import find_detail, find_skin
from calibration.steadiness import Repainting, lattice_loss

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


class TranslationMethod(Method):
    """Learns from two sets of pictures with no pairs: the photographs, and the collection."""

    def __init__(self, materials: Materials) -> None:
        super().__init__(materials)
        side = self.recipe.styles[0].short_side
        self._tile = tile = min(side, *(min(p.shape[:2]) for p in materials.many_paintings()))
        self._zoom = side / tile
        tiles = [
            square
            for painting in materials.collection
            for square in squares(shrunk(painting, tile), tile)
        ]
        self._tiles = Tiles(tiles, materials.device)

    def _paintings(self, count: int) -> Tensor:
        span = self.recipe.crop / self._zoom / self._tile
        return self._tiles.crops(count, self.recipe.crop, (0.87 * span, 1.13 * span), 4)


class CycleGan(TranslationMethod):
    family = "cyclegan"
    network_settings = {"width": 96, "versatile": True}  # noqa: RUF012
    # The paper's 10 and 5 are for pixels from -1 to 1, and these are from 0 to 1.
    weights = {  # noqa: RUF012
        "adversarial": 1.0,
        "cycle": 20.0,
        "identity": 10.0,
        "steadiness": 8.0,
        "lattice": 0.3,
        "face": 3.0,
    }

    def __init__(self, materials: Materials) -> None:
        super().__init__(materials)
        self.student.back = self._back = Student(*self._new_generator())
        self._back.vectors["photo"] = self._back.network.neutral_style()
        self._critics = [PatchGan(**self.recipe.critic) for _ in range(2)]
        self.objectives.update({"paintings": self._critics[0], "photos": self._critics[1]})
        self._buffers = ReplayBuffer(), ReplayBuffer()

    def lesson(self, style: StyleRecipe, random: np.random.Generator) -> Lesson:
        batch, paintings = self.materials.batch(), self._paintings(self.recipe.batch)
        paint, unpaint = self.student.painter(style.name), self._back.painter("photo")
        photos, grain = batch.photos, torch.cat([batch.grain, grain_for(paintings)])
        both = torch.cat([photos, paintings])
        painted, same_paintings = paint(both, grain).chunk(2)
        same_photos, unpainted = unpaint(both, grain).chunk(2)
        photo_grain, painting_grain = grain.chunk(2)
        cycled = torch.cat([unpaint(painted, photo_grain), paint(unpainted, painting_grain)])

        (top, left), side = judged_corner(random), judged_side(self.recipe)
        adversarial, own = photos.new_zeros(2)
        pairs = (paintings, painted), (photos, unpainted)
        for critic, buffer, pair in zip(self._critics, self._buffers, pairs, strict=True):
            real, fake = (window(pictures, top, left, side) for pictures in pair)
            adversarial = adversarial + critic.painter_loss(fake)
            own = own + critic.own_loss(real, buffer.exchange(fake, random)) / 2
        skin = find_skin(photos, find_detail(photos)) * F.avg_pool2d(batch.people, 2)
        some = slice(None, None, 2)
        again = Repainting(paint, photos[some], painted[some], random)
        return {
            "adversarial": adversarial,
            "cycle": 2 * F.l1_loss(cycled, both),
            "identity": F.l1_loss(same_photos, photos) + F.l1_loss(same_paintings, paintings),
            "steadiness": again.steadiness_loss(photo_grain[some]),
            "lattice": lattice_loss(window(painted, top, left, side)),
            "face": structure_losses(painted, photos, skin)[1],
        }, own
