"""What the training loop asks of a method."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import quote

import numpy as np
import torch
from torch import Tensor, nn

from calibration.data.captions import Captions
from calibration.data.crops import Tiles, squares
from calibration.data.reading import PHOTO_SHORT_SIDE
from calibration.data.scenes import Batch, Scenes, poorly_lit
from calibration.hardware import mixed_precision
from calibration.losses.objective import Lesson, LossNetworks
from calibration.losses.temporal import Paint
from calibration.methods.conversion import converted, lend_keyer, with_settings
from calibration.pretrained.dino import Dino, read_dino_weights
from calibration.pretrained.vgg import Vgg, read_vgg_weights
from calibration.ranges import calibrated
from calibration.recipe import Recipe, StyleRecipe
from engines.errors import UsageError
from engines.networks import load_network, make_generator, stored_network
from engines.networks.generator import Generator
from engines.networks.grading import GRADE_WIDTH, Grader, grade_for
from engines.networks.keyer import Keyer
from engines.networks.painter import Painter
from engines.networks.published.vgg_coders import VggEncoder
from engines.styles.file import Style
from engines.tensors import to_batch

CAPTION_CHANCE = 0.08


@dataclass(frozen=True)
class Materials:
    """All that a run trains from: the recipe, the pictures, and any starting weights."""

    recipe: Recipe
    photos: Mapping[str, np.ndarray]
    device: torch.device
    paintings: Mapping[str, np.ndarray] = field(default_factory=dict)  # by the name of the style
    collection: Sequence[np.ndarray] = ()
    start: Sequence[Style] = ()  # styles of one network, whose weights training starts from
    teacher: Style | None = None
    vgg_file: Path | None = None
    labels: Mapping[str, np.ndarray] = field(default_factory=dict)  # by the name of the photograph
    dino_file: Path | None = None
    asked: Recipe | None = None  # the recipe, before what a release adds to it for its own weights

    @cached_property
    def scenes(self) -> Scenes:
        return Scenes(self.photos, self.recipe.portraits, self.device)

    @cached_property
    def vgg(self) -> Vgg:
        return Vgg(read_vgg_weights(self.vgg_file, self.recipe.vgg19), self.device)

    @cached_property
    def loss_networks(self) -> LossNetworks:
        weights = read_dino_weights(self.dino_file) if self.recipe.weighs("subject") else None
        return LossNetworks(self.vgg, Dino(weights, self.device) if weights else None)

    @cached_property
    def _captions(self) -> Captions:
        return Captions(self.device)

    @cached_property
    def _photo_tiles(self) -> Tiles:
        tiles = [
            tile for photo in self.photos.values() for tile in squares(photo, PHOTO_SHORT_SIDE)
        ]
        return Tiles(tiles, self.device)

    def plain_photos(self, spans: tuple[float, float] = (0.35, 0.8)) -> Tensor:
        """A batch with none of the walls, sitters and exposures that stand for video."""
        return self._photo_tiles.crops(self.recipe.batch, self.recipe.crop, spans, 0)

    def painting(self, style: StyleRecipe) -> Tensor:
        if style.name not in self.paintings:
            raise UsageError(f"the {self.recipe.method} method needs a painting for {style.name}")
        return to_batch([self.paintings[style.name]]).to(self.device) / 255

    def many_paintings(self) -> Sequence[np.ndarray]:
        if not self.collection:
            raise UsageError(f"the {self.recipe.method} method needs a collection of paintings")
        return self.collection

    def label_maps(self) -> Mapping[str, np.ndarray]:
        if not self.labels:
            raise UsageError(f"the {self.recipe.method} method needs labels: use streamer learn")
        return self.labels

    def batch(self) -> Batch:
        """With nights and captions, if the recipe has the losses that they are for."""
        batch = self.scenes.draw(self.recipe.batch, self.recipe.crop)
        if self.recipe.weighs("exposure"):
            batch = replace(batch, photos=poorly_lit(batch.photos))
        if self.recipe.weighs("caption"):
            photos, matte = self._captions.over(batch.photos, CAPTION_CHANCE)
            batch = Batch(photos, batch.noise, batch.skin * (1 - matte), matte)
        return batch


def slot(name: str) -> str:
    """A style's name as a key of a module, which allows no dot, and nothing like "train"."""
    taken = hasattr(nn.ParameterDict(), name) or hasattr(nn.ModuleDict(), name)
    return quote(name).replace(".", "%2E") + "%" * taken


def painter(network: Generator, vectors: Tensor) -> Paint:
    """Paints a batch with one vector, or with one for each of its groups."""

    def paint(rgb: Tensor, noise: Tensor) -> Tensor:
        with mixed_precision(rgb.device):
            return network(rgb, noise, vectors.repeat_interleave(len(rgb) // len(vectors), 0))[0]

    return paint


class Student(nn.Module):
    """All that learns to paint: a generator, its styles' vectors, and what a method adds."""

    def __init__(self, architecture: str, network: Generator) -> None:
        super().__init__()
        self.architecture, self.network, self.vectors = architecture, network, nn.ParameterDict()

    def painter(self, name: str) -> Paint:
        return painter(self.network, self.vectors[slot(name)][None])


class Method(ABC):
    """A student, its objectives, and `lesson`, which gives the losses of one step."""

    family: ClassVar[str]
    weights: ClassVar[dict[str, float]]  # of each loss, unless a recipe says otherwise
    architecture: ClassVar[str] = "painter"
    network_settings: ClassVar[dict[str, Any]] = {}
    # For `streamer train`:
    usual_recipe: ClassVar[dict[str, Any]] = {}
    gpu_recipe: ClassVar[dict[str, Any]] = {"batch": 16, "groups": 8, "close_up": 208}
    small_recipe: ClassVar[dict[str, Any]] = {}  # for `--small`
    prefers_vgg19: ClassVar[bool] = False
    learns_collection: ClassVar[bool] = False  # one network from many style images
    several_styles: ClassVar[bool] = True  # otherwise, of one style image
    # Whether a CUDA graph can hold its lesson, which needs all chance and state to be in tensors.
    replayable: ClassVar[bool] = False
    shipped_start: ClassVar[bool] = False  # whether it begins as the built-in AdaIN network

    def __init__(self, materials: Materials) -> None:
        self.materials, self.recipe = materials, materials.recipe
        self.student = self._first_student()
        self.objectives = nn.ModuleDict()  # discriminators, and all else that learns to judge

    def _new_generator(self) -> tuple[str, Generator]:
        settings = dict(self.recipe.network)
        architecture = settings.pop("architecture", self.architecture)
        if architecture == self.architecture:
            settings = self.network_settings | settings
            if "vgg19" in self.network_settings:  # it carries the VGG that judges it
                settings["vgg19"] = self.recipe.vgg19
        try:
            return architecture, make_generator(architecture, settings)
        except (KeyError, TypeError) as error:
            raise UsageError(f"the network's settings are not valid: {error}") from error

    def _first_student(self) -> Student:
        start = self.materials.start
        known = {style.name: torch.tensor(style.vector) for style in start}
        if start:
            network = load_network(start[0])
            if isinstance(network, Painter):
                vectors, scenes = torch.stack([*known.values()]), self.materials.scenes
                network, vectors = converted(network, vectors, self.recipe.network, scenes)
                known = dict(zip(known, vectors, strict=True))
            elif isinstance(network, Keyer):
                network = with_settings(network, self.recipe.network)
            network.train().requires_grad_(not self.recipe.frozen)
            student = Student(start[0].network.architecture, network)
        else:
            student = Student(*self._new_generator())
            for part in student.network.modules():
                if isinstance(part, VggEncoder):
                    sample = torch.cat([self.materials.plain_photos() for _ in range(4)])
                    self.materials.vgg.lend_weights(part, sample)
                elif isinstance(part, Painter) and "graded" in part.settings:
                    lend_keyer(part)
        for part in student.network.modules():
            if isinstance(part, Grader):
                part.requires_grad_(False)
        usual = torch.stack([*known.values()] or [student.network.neutral_style()]).mean(0)
        for style in self.recipe.styles:
            vector = known.get(style.name, usual).clone()
            if style.skin and "graded" in student.network.settings:
                vector[:, -GRADE_WIDTH:] = grade_for(style.skin)
            student.vectors[slot(style.name)] = vector
        return student

    @abstractmethod
    def lesson(self, style: StyleRecipe, random: np.random.Generator) -> Lesson: ...

    def shown(self) -> Mapping[str, np.ndarray]:
        """What previews are painted from."""
        return self.materials.photos

    def finished(self, student: Student) -> Student:
        """What is saved. `student` itself must be left to go on learning."""
        return student

    def vector(self, student: Student, style: StyleRecipe) -> Tensor:
        return student.vectors[slot(style.name)]

    def styles(self, student: Student) -> list[Style]:
        """A frozen network keeps the styles that it had."""
        network = stored_network(student.architecture, student.network)
        kept = self.materials.start if self.recipe.frozen else ()
        styles = {style.name: replace(style, network=network) for style in kept}
        for style in self.recipe.styles:
            vector = self.vector(student, style).cpu().numpy().copy()
            styles[style.name] = Style(style.name, self.family, style.credit, network, vector)
        return list(styles.values())

    def calibrated(self, styles: list[Style], student: Student) -> list[Style]:
        return calibrated(styles, self.materials.scenes)
