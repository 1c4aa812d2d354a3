"""What the real-time painter is asked for: style, content and temporal losses."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from calibration.data.crops import window
from calibration.data.regions import find_detail, shaded
from calibration.data.scenes import Batch
from calibration.losses.content import (
    blotch_loss,
    caption_loss,
    complexion_loss,
    content_loss,
    exposure_loss,
    structure_losses,
    subject_loss,
    tone_correlation,
)
from calibration.losses.temporal import Paint, aliasing_loss, lattice_loss, repainting_losses
from calibration.pretrained.dino import Dino
from calibration.pretrained.vgg import Vgg
from calibration.recipe import Recipe, StyleRecipe
from engines.layout import MARGIN
from engines.temporal.noise import BILLOW_CHANNEL, FACET_CHANNEL

Losses = dict[str, Tensor]
Lesson = tuple[
    Losses, Tensor
]  # the generator's unweighted losses, and the discriminators' own loss
Features = dict[str, Tensor]

JITTER = 8
TONE_TARGET = 0.85  # much closer to the source is a tinted photograph
SKIN_ANCHOR = 12  # times that of detail: marks from the noise look like scars on a face
CONTENT_LAYER, LAST_FAR_LAYER = "relu3_1", "relu4_1"
WEIGHTS = {
    "palette": 2.0,
    "blotch": 10.0,
    "complexion": 0.0,
    "subject": 0.0,
    "content": 0.18,
    "structure": 0.4,
    "face": 1.6,
    "tone": 0.5,
    "hue": 0.03,
    "steadiness": 1.9,
    "anchor": 0.15,
    "lattice": 0.1,
    "aliasing": 0.0,
    "ground": 0.0,
    "exposure": 0.0,
    "caption": 0.0,
}


class LossNetworks(NamedTuple):
    """The frozen networks that the losses measure with. Without DINOv2 there is no subject loss."""

    vgg: Vgg
    dino: Dino | None


def judged_side(recipe: Recipe) -> int:
    """The side, in pixels, of the part of a crop that the losses see."""
    return recipe.crop - 2 * MARGIN - JITTER


def judged_corner(device: torch.device) -> tuple[Tensor, Tensor]:
    """The window falls at random, or the painter learns VGG's pooling lattice as a checkerboard.

    All losses share it, or the painter hides what one of them dislikes along the border.
    """
    # Every place on the lattice. Each is near one edge, as a moved lattice leaves half the margin.
    places = torch.randint(MARGIN, [2], device=device) + MARGIN // 2
    top, left = places + JITTER * (places >= MARGIN)
    return top, left


class PainterObjective(nn.Module):
    """A subclass adds the style losses."""

    def __init__(self, recipe: Recipe, style: StyleRecipe, networks: LossNetworks) -> None:
        super().__init__()
        self._recipe, self._style, self._side = recipe, style, judged_side(recipe)
        self._vgg = networks.vgg.forward  # not a submodule: it is shared, and not for checkpoints
        self._dino = networks.dino

    def _far_features(self, pictures: Tensor, last: str = LAST_FAR_LAYER) -> Features:
        """Half size gives the shapes at a quarter of the cost."""
        return self._vgg(F.avg_pool2d(pictures, 2), last)

    def _style_loss(self, painted: Tensor, far: Features, paintings: Tensor) -> Lesson:
        raise NotImplementedError

    def _content_losses(
        self, painted: Tensor, far: Features, source: Tensor, skin: Tensor
    ) -> Losses:
        seen = self._far_features(source, CONTENT_LAYER)[CONTENT_LAYER]
        structure, face = structure_losses(painted, source, skin)
        correlation = tone_correlation(painted, source)
        return {
            "content": content_loss(far[CONTENT_LAYER], seen),
            "structure": structure,
            "face": face,
            "blotch": blotch_loss(painted, skin, self._style.skin),
            "complexion": complexion_loss(painted, source, skin, self._style.skin),
            "tone": (TONE_TARGET - correlation[:, 0]).relu().mean(),
            "hue": 1 - correlation[:, 1:].mean(),
        }

    def forward(
        self,
        paint: Paint,
        batch: Batch,
        paintings: Tensor,
        taught: Tensor | None = None,
        whole: Tensor | None = None,
    ) -> Lesson:
        """`paintings` is the one style image, or a crop of another for each group of the batch.

        `taught` is the batch as a teacher paints it, which is then followed instead of the source.
        `whole` is the batch painted, if the caller has done that already.
        """
        photos, noise = batch.photos, batch.noise
        whole, detail = paint(photos, noise) if whole is None else whole, find_detail(photos)
        skin = F.avg_pool2d(batch.skin, 2)
        facets, billows = noise[:, FACET_CHANNEL, None], noise[:, BILLOW_CHANNEL, None]
        shading = facets * self._style.facets + (2 * billows).tanh() * self._style.billows
        spared = detail.square().maximum(2 * skin)
        wanted = shaded(photos, shading, spared) if taught is None else taught

        top, left = judged_corner(photos.device)
        painted, source = (window(x, top, left, self._side) for x in (whole, wanted))
        far, seen_skin = (
            self._far_features(painted),
            window(skin, top // 2, left // 2, self._side // 2),
        )
        losses, own = self._style_loss(painted, far, paintings)
        losses |= self._content_losses(painted, far, source, seen_skin)
        unshaded = window(photos, top, left, self._side)
        losses["exposure"] = exposure_loss(painted, unshaded)
        if batch.captions is not None:
            losses["caption"] = caption_loss(
                painted, unshaded, window(batch.captions, top, left, self._side)
            )
        if self._dino:
            losses["subject"] = subject_loss(painted, unshaded, self._dino)
        losses["lattice"], losses["aliasing"] = lattice_loss(painted), aliasing_loss(painted)
        if taught is not None:
            losses["imitation"] = F.l1_loss(F.avg_pool2d(painted, 2), F.avg_pool2d(source, 2))

        some = slice(None, None, self._recipe.group)  # a crop of each group
        anchored, new_grounds = detail + SKIN_ANCHOR * skin, self._recipe.weighs("ground")
        crops = (x[some] for x in (photos, noise, whole, anchored))
        return losses | repainting_losses(paint, *crops, new_grounds=new_grounds), own
