"""Style losses: VGG's statistics, its nearest features, the palette and a discriminator."""

import torch
from torch import Tensor, nn

from calibration.data.crops import painting_crops, random_window
from calibration.losses import objective
from calibration.losses.discriminators import StrokeDiscriminator
from calibration.losses.objective import Features, Lesson, Losses, LossNetworks, PainterObjective
from calibration.losses.texture import MotifLoss, TextureLoss, palette_loss
from calibration.recipe import Recipe, StyleRecipe

WEIGHTS = {"shapes": 1.5, "texture": 0.6, "gram": 0.5, "motif": 4.0, "critic": 0.12}
WEIGHTS |= objective.WEIGHTS
TARGET_CROPS = 96
SHAPE_LAYERS = ("far relu2_1", "far relu3_1", "far relu4_1")
MARK_LAYERS = ("near relu1_2", "near relu2_2", "near relu3_3", "near relu4_3")
MOTIF_LAYERS = ("far relu3_1", "far relu4_1", "near relu3_1")
DESCRIBING_LAYER = "near relu2_2"


class TextureObjective(PainterObjective):
    """Holds the style's targets and discriminator. With `any_painting`, each step has its own."""

    def __init__(
        self,
        recipe: Recipe,
        style: StyleRecipe,
        networks: LossNetworks,
        samples: Tensor,
        *,
        any_painting: bool = False,
    ) -> None:
        """`samples` are crops of the size that is judged, so that VGG's border effects match."""
        super().__init__(recipe, style, networks)
        self._any_painting = any_painting
        features = self._features(samples, self._far_features(samples))
        self.textures = nn.ModuleDict(
            {name: TextureLoss(features[name]) for name in SHAPE_LAYERS + MARK_LAYERS}
        )
        self.motifs = nn.ModuleDict({name: MotifLoss(features[name]) for name in MOTIF_LAYERS})
        self.critic = StrokeDiscriminator(
            features[DESCRIBING_LAYER].shape[1] if any_painting else 0
        )

    def _features(self, batch: Tensor, far: Features) -> Features:
        close_up = random_window(batch, min(self._recipe.close_up, self._side))
        views = {"far": far, "near": self._vgg(close_up, "relu4_3")}
        return {f"{view} {name}": x for view, layers in views.items() for name, x in layers.items()}

    def _statistics(self, features: Features, groups: int, wanted: Features) -> Losses:
        pairs, motifs = (
            {name: loss(features[name], groups, wanted.get(name)) for name, loss in losses.items()}
            for losses in (self.textures, self.motifs)
        )
        return {
            "shapes": torch.stack([pairs[name][0] for name in SHAPE_LAYERS]).mean(),
            "texture": torch.stack([pairs[name][0] for name in MARK_LAYERS]).mean(),
            "gram": torch.stack([pairs[name][1] for name in MARK_LAYERS]).mean(),
            "motif": torch.stack(list(motifs.values())).mean(),
        }

    def _style_loss(self, painted: Tensor, far: Features, paintings: Tensor) -> Lesson:
        groups, judged = self._recipe.groups, random_window(painted, self._side * 2 // 3)
        wanted: Features = {}
        ours, both = [], []
        if self._any_painting:
            wanted = self._features(paintings, self._far_features(paintings))
            real = random_window(paintings, judged.shape[2])
            description = wanted[DESCRIBING_LAYER].float().mean((2, 3)).log1p()
            description = description - description.mean(1, keepdim=True)
            ours = [description.repeat_interleave(self._recipe.group, 0)]
            both = [torch.cat([description, *ours])]
        else:
            real = painting_crops(paintings, len(painted), judged.shape[2], self._style.tilt)
        losses = self._statistics(self._features(painted, far), groups, wanted)
        losses["palette"] = palette_loss(painted, paintings, groups)
        losses["critic"] = self.critic.painter_loss(judged, *ours)
        return losses, self.critic.own_loss(real, judged, *both)
