"""What the painter is asked for, in one style."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from calibration.critic import PatchCritic
from calibration.crops import grain_crops, painting_crops, random_window, window
from calibration.hardware import mixed_precision
from calibration.losses import (
    MotifLoss,
    TextureLoss,
    blotch_loss,
    content_loss,
    palette_loss,
    structure_losses,
    tone_correlation,
)
from calibration.recipe import StyleRecipe
from calibration.regions import find_detail, find_skin, shaded
from calibration.steadiness import Paint, Repainting
from calibration.vgg import Vgg16
from engines.grain import BILLOW_CHANNEL, FACET_CHANNEL
from engines.layout import MARGIN

JITTER = 8
TARGET_CROPS = 96
TONE_TARGET = 0.85  # much closer to the source is a tinted photograph
SKIN_ANCHOR = 12  # times that of detail: marks from the grain look like scars on a face
CLOSE_UP = 104  # the side of the crop that VGG sees at full size
# Half size gives the shapes at a quarter of the cost; a small close-up gives the marks.
SHAPE_LAYERS = ("far relu2_1", "far relu3_1", "far relu4_1")
MARK_LAYERS = ("near relu1_2", "near relu2_2", "near relu3_3", "near relu4_3")
MOTIF_LAYERS = ("far relu3_1", "far relu4_1", "near relu3_1")
CONTENT_LAYER = "relu3_1"


class StyleObjective(nn.Module):
    """Holds the painting's targets and its critic."""

    def __init__(
        self,
        painting: np.ndarray,
        style: StyleRecipe,
        crop: int,
        vgg: Vgg16,
        random: np.random.Generator,
    ) -> None:
        super().__init__()
        self._painting, self._style, self._device = painting, style, vgg.mean.device
        self._vgg = vgg.forward  # not a submodule: it is shared, and not for checkpoints
        self._side = crop - 2 * MARGIN - JITTER
        # Crops of the size that training sees, so that VGG's border effects match.
        features = self._features(self._painting_crops(TARGET_CROPS, random), random)
        self.textures = nn.ModuleDict(
            {name: TextureLoss(features[name]) for name in SHAPE_LAYERS + MARK_LAYERS}
        )
        self.motifs = nn.ModuleDict({name: MotifLoss(features[name]) for name in MOTIF_LAYERS})
        self.critic = PatchCritic()

    def _painting_crops(self, count: int, random: np.random.Generator) -> Tensor:
        crops = painting_crops(self._painting, count, self._side, self._style.tilt, random)
        return crops.to(self._device)

    def _features(self, batch: Tensor, random: np.random.Generator) -> dict[str, Tensor]:
        views = {
            "far": self._vgg(F.avg_pool2d(batch, 2), "relu4_1"),
            "near": self._vgg(random_window(batch, min(CLOSE_UP, self._side), random), "relu4_3"),
        }
        return {f"{view} {name}": x for view, layers in views.items() for name, x in layers.items()}

    def _likeness(self, features: dict[str, Tensor]) -> dict[str, Tensor]:
        pairs = {name: loss(features[name]) for name, loss in self.textures.items()}
        motifs = [loss(features[name]) for name, loss in self.motifs.items()]
        return {
            "shapes": torch.stack([pairs[name][0] for name in SHAPE_LAYERS]).mean(),
            "texture": torch.stack([pairs[name][0] for name in MARK_LAYERS]).mean(),
            "gram": torch.stack([pairs[name][1] for name in MARK_LAYERS]).mean(),
            "motif": torch.stack(motifs).mean(),
        }

    def _legibility(
        self, painted: Tensor, features: dict[str, Tensor], source: Tensor, skin: Tensor
    ) -> dict[str, Tensor]:
        seen = self._vgg(F.avg_pool2d(source, 2), CONTENT_LAYER)[CONTENT_LAYER]
        structure, face = structure_losses(painted, source, skin)
        correlation = tone_correlation(painted, source)
        return {
            "content": content_loss(features[f"far {CONTENT_LAYER}"], seen),
            "structure": structure,
            "face": face,
            "blotch": blotch_loss(painted, skin, self._style.skin),
            "tone": (TONE_TARGET - correlation[:, 0]).relu().mean(),
            "hue": 1 - correlation[:, 1:].mean(),
        }

    def forward(
        self, paint: Paint, photos: Tensor, skin_odds: Tensor, random: np.random.Generator
    ) -> tuple[dict[str, Tensor], Tensor]:
        """Return the painter's unweighted losses, and the critic's own loss."""
        grain = grain_crops(len(photos), photos.shape[2], random).to(self._device)
        whole, detail = paint(photos, grain), find_detail(photos)
        skin = find_skin(photos, detail) * skin_odds
        facets, billows = grain[:, FACET_CHANNEL, None], grain[:, BILLOW_CHANNEL, None]
        shading = facets * self._style.facets + (2 * billows).tanh() * self._style.billows
        wanted = shaded(photos, shading, detail.square().maximum(2 * skin))

        # The window falls at random, or the painter learns VGG's pooling lattice as a checkerboard.
        # All losses share it, or the painter hides what one of them dislikes along the border.
        top, left = MARGIN + random.integers(JITTER + 1, size=2)
        painted, source = (window(x, top, left, self._side) for x in (whole, wanted))
        features, real = self._features(painted, random), self._painting_crops(6, random)
        seen_skin = window(skin, top // 2, left // 2, self._side // 2)
        losses = self._likeness(features) | self._legibility(painted, features, source, seen_skin)
        losses["palette"] = palette_loss(painted, real)
        judged = random_window(painted, self._side * 2 // 3, random)
        genuine = random_window(real[: len(photos)], judged.shape[2], random)
        with mixed_precision(self._device):
            losses["critic"] = self.critic.painter_loss(judged)
            own = self.critic.own_loss(genuine, judged)

        # Each of these paints the last crop again, so they take turns, at twice the weight.
        again = Repainting(paint, photos[-1:], whole[-1:], random)
        if random.random() < 0.5:
            losses["steadiness"] = 2 * again.steadiness_loss(grain[-1:])
        else:
            losses["anchor"] = 2 * again.anchor_loss((detail + SKIN_ANCHOR * skin)[-1:])
        return losses, own
