"""Li and Wand's Markovian GAN: the style comes from a discriminator on patches of VGG features."""

from torch import Tensor, nn

from calibration.data.crops import painting_crops
from calibration.losses import objective
from calibration.losses.discriminators import MarkovianDiscriminator
from calibration.losses.objective import Features, Lesson, LossNetworks, PainterObjective
from calibration.losses.texture import palette_loss
from calibration.methods.cin import Cin
from calibration.recipe import Recipe, StyleRecipe


class MarkovianObjective(PainterObjective):
    """One discriminator sees the marks, and one the shapes, at half size."""

    def __init__(
        self,
        recipe: Recipe,
        style: StyleRecipe,
        networks: LossNetworks,
        painting: Tensor,
        layer: str = "relu3_1",
        patch: int = 8,
    ) -> None:
        super().__init__(recipe, style, networks)
        self._layer = layer
        sample = networks.vgg(painting_crops(painting, 8, self._side, style.tilt), layer)[layer]
        self.critics = nn.ModuleDict(
            {view: MarkovianDiscriminator(sample, patch) for view in ("marks", "shapes")}
        )

    def _style_loss(self, painted: Tensor, far: Features, paintings: Tensor) -> Lesson:
        layer = self._layer
        real = painting_crops(paintings, len(painted), self._side, self._style.tilt)
        far = far if layer in far else self._far_features(painted, layer)
        views = {
            "marks": (self._vgg(real, layer)[layer], self._vgg(painted, layer)[layer]),
            "shapes": (self._far_features(real, layer)[layer], far[layer]),
        }
        losses = {"palette": palette_loss(painted, paintings, self._recipe.groups)}
        own = painted.new_zeros(())
        for view, critic in self.critics.items():
            assert isinstance(critic, MarkovianDiscriminator)
            losses[view] = critic.painter_loss(views[view][1])
            own = own + critic.own_loss(*views[view])
        return losses, own


class Mgan(Cin):
    """As `Cin`, with a Markovian discriminator as the style loss."""

    family, usual_recipe = "mgan", {}
    weights = {"marks": 0.2, "shapes": 0.2} | objective.WEIGHTS
    network_settings = {"width": 96, "versatile": True}

    def _objective(self, style: StyleRecipe) -> PainterObjective:
        painting = self._paintings[style.name]
        return MarkovianObjective(
            self.recipe,
            style,
            self.materials.loss_networks,
            painting,
            **self.recipe.critic,
        )
