"""Zhu's CycleGAN: two generators undo each other, and a PatchGAN judges each one's pictures."""

import copy

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from calibration.critics import MarkovianCritic, PatchGan
from calibration.crops import Tiles, grain_for, shrunk, squares, window
from calibration.legibility import structure_losses
from calibration.methods.method import Materials, Method, Student
from calibration.objective import Lesson, judged_corner, judged_side
from calibration.recipe import StyleRecipe
from calibration.regions import find_detail, find_skin
from calibration.steadiness import Repainting, lattice_loss

REPLAYED = 50
JUDGED_PATCHES = {"relu3_1": 6, "relu4_3": 3}  # their sides, in features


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

    learns_collection = True
    usual_recipe = {"batch": 1, "crop": 168, "learning_rate": 6e-4, "short_side": 320}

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
    """The real-time painter also answers to discriminators on VGG features.

    Against a PatchGAN alone, so small a generator only tints the photograph.
    """

    family = "cyclegan"
    network_settings = {"width": 96, "versatile": True}
    weights = {
        "adversarial": 0.5,
        "marks": 0.8,
        "cycle": 4.0,
        "identity": 0.3,
        "steadiness": 6.0,
        "lattice": 0.3,
        "face": 3.0,
    }

    def __init__(self, materials: Materials) -> None:
        super().__init__(materials)
        self.student.back = self._back = Student(
            self.student.architecture, copy.deepcopy(self.student.network)
        )
        self._back.vectors["photo"] = (
            self.vector(self.student, self.recipe.styles[0]).detach().clone()
        )
        self._critics = [PatchGan(**self.recipe.critic) for _ in range(2)]
        self.objectives.update({"paintings": self._critics[0], "photos": self._critics[1]})
        self._buffers = ReplayBuffer(), ReplayBuffer()
        self._judges: dict[str, MarkovianCritic] = {}
        if (self.weights | self.recipe.styles[0].weights)["marks"]:
            sample = materials.vgg(self._paintings(8), max(JUDGED_PATCHES))
            self._judges = {
                name: MarkovianCritic(sample[name], side) for name, side in JUDGED_PATCHES.items()
            }
            self.objectives.update(self._judges)

    def _marks(self, real: Tensor, painted: Tensor) -> tuple[Tensor, Tensor]:
        """The painter's loss, and the discriminators' own."""
        loss, own = real.new_zeros(2)
        if self._judges:
            theirs, ours = (self.materials.vgg(x, max(self._judges)) for x in (real, painted))
            for layer, judge in self._judges.items():
                loss = loss + judge.painter_loss(ours[layer])
                own = own + judge.own_loss(theirs[layer], ours[layer])
        return loss, own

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
        marks, own = self._marks(*(window(x, top, left, side) for x in (paintings, painted)))
        adversarial = torch.zeros_like(marks)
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
            "marks": marks,
            "cycle": 2 * F.l1_loss(cycled, both),
            "identity": F.l1_loss(same_photos, photos) + F.l1_loss(same_paintings, paintings),
            "steadiness": again.steadiness_loss(photo_grain[some]),
            "lattice": lattice_loss(window(painted, top, left, side)),
            "face": structure_losses(painted, photos, skin)[1],
        }, own


class PaperCycleGan(CycleGan):
    architecture, network_settings = "resnet", {}
    # The paper's 10 and 5 are for pixels from -1 to 1, and these are from 0 to 1.
    weights = dict.fromkeys(CycleGan.weights, 0.0) | {"adversarial": 1, "cycle": 20, "identity": 10}
