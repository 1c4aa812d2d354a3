"""The training loop."""

import copy
import logging
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from calibration.checkpoint import load_checkpoint, save_checkpoint
from calibration.crops import PORTRAIT_SPANS, photo_crops
from calibration.hardware import mixed_precision
from calibration.objective import StyleObjective
from calibration.optimiser import Optimiser
from calibration.ranges import measure_ranges
from calibration.recipe import Recipe, StyleRecipe
from calibration.vgg import Vgg16
from engines.errors import StreamerError
from engines.networks.painter import Painter
from engines.style import Network, Style

log = logging.getLogger(__name__)

PORTRAIT_CHANCE = 0.5  # that a batch has one
WARM_UP_STEPS = 50
DECAYING_SHARE = 0.7  # of the run, at its end, over which the learning rate falls
AVERAGED_STEPS = 200  # the saved weights are a running mean, which evens out the critic's swings


class _Student(nn.Module):
    """One network, and a vector for each of its styles."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.network = Painter(**recipe.network)
        self.vectors = nn.ParameterDict(
            {s.name: self.network.neutral_style() for s in recipe.styles}
        )

    def forward(self, name: str, rgb: Tensor, grain: Tensor) -> Tensor:
        with mixed_precision(rgb.device):
            return self.network(rgb, grain, self.vectors[name][None])[0]


class Trainer:
    def __init__(
        self,
        recipe: Recipe,
        paintings: Mapping[str, np.ndarray],
        photos: Mapping[str, np.ndarray],
        vgg: Vgg16,
    ) -> None:
        torch.manual_seed(recipe.seed)
        self.recipe, self._photos, self._device = recipe, list(photos.values()), vgg.mean.device
        self._portraits = [p for name, p in photos.items() if Path(name).stem in recipe.portraits]
        if len(self._portraits) < len(set(recipe.portraits)):
            log.warning("some of the recipe's portraits are not among the photographs")
        self._student = _Student(recipe)
        self._styles_per_step = min(recipe.styles_per_step, len(recipe.styles))
        # A core to each style is faster than all cores on one small batch.
        threads = max(torch.get_num_threads() // self._styles_per_step, 1)
        self._pool = ThreadPoolExecutor(
            self._styles_per_step, initializer=torch.set_num_threads, initargs=(threads,)
        )

        def make_objective(style: StyleRecipe) -> tuple[str, StyleObjective]:
            random = np.random.default_rng([recipe.seed, recipe.styles.index(style)])
            painting = paintings[style.name]
            return style.name, StyleObjective(painting, style, recipe.crop, vgg, random)

        self._objectives = dict(self._pool.map(make_objective, recipe.styles))
        self._average = copy.deepcopy(self._student).requires_grad_(False)
        objectives = nn.ModuleDict(self._objectives)
        self._model = nn.ModuleDict(
            {"student": self._student, "average": self._average, "objectives": objectives}
        )
        self._model.to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._optimiser = Optimiser(self._student.network, self._student.vectors, objectives)
        self.step = self._first_step = 0

    def resume(self, checkpoint: Path) -> None:
        self.step = self._first_step = load_checkpoint(checkpoint, self._model)

    def save(self, checkpoint: Path) -> None:
        save_checkpoint(checkpoint, self._model, self.step)

    def _learning_rate(self) -> float:
        rising = (self.step - self._first_step + 1) / WARM_UP_STEPS
        falling = (1 - self.step / self.recipe.steps) / DECAYING_SHARE
        return self.recipe.learning_rate * min(1, rising, max(falling, 0.02))

    def _batch(self, random: np.random.Generator) -> tuple[Tensor, Tensor]:
        """Crops, and for each how likely it is that what has the colour of skin is skin."""
        photos = photo_crops(self._photos, self.recipe.batch, self.recipe.crop, random)
        # Outside the portraits, it is mostly wood, food or sand.
        skin_odds = torch.full((len(photos), 1, 1, 1), 0.0 if self._portraits else 0.5)
        if self._portraits and random.random() < PORTRAIT_CHANCE:
            photos[-1:] = photo_crops(self._portraits, 1, self.recipe.crop, random, PORTRAIT_SPANS)
            skin_odds[-1] = 1
        return photos.to(self._device), skin_odds.to(self._device)

    def _add_gradients(self, turn: int) -> dict[str, float]:
        style = self.recipe.styles[turn % len(self.recipe.styles)]
        random = np.random.default_rng([self.recipe.seed, turn, 1])
        paint = partial(self._student, style.name)
        losses, critic_loss = self._objectives[style.name](paint, *self._batch(random), random)
        weights = asdict(style.weights)
        (critic_loss + sum(weights[name] * loss for name, loss in losses.items())).backward()
        return {name: loss.item() for name, loss in losses.items()}

    def advance(self) -> list[dict[str, float]]:
        """Take one step, on the next styles in turn, and return each one's unweighted losses."""
        self._model.zero_grad()
        first = self.step * self._styles_per_step
        turns = range(first, first + self._styles_per_step)
        losses = list(self._pool.map(self._add_gradients, turns))
        if not nn.utils.clip_grad_norm_(self._student.parameters(), 1.0).isfinite():
            raise StreamerError(f"training diverged at step {self.step}: lower learning_rate")
        self._optimiser.step(self._learning_rate())
        self.step += 1
        for mean, now in zip(self._average.parameters(), self._student.parameters(), strict=True):
            mean.lerp_(now.detach(), max(1 / AVERAGED_STEPS, 10 / (self.step + 9)))
        return losses

    def styles(self) -> list[Style]:
        """The styles as they are now, calibrated for INT8."""
        weights = {k: w.cpu().half().numpy() for k, w in self._average.network.state_dict().items()}
        network = Network("painter", self._average.network.settings, weights)
        vectors = {name: v.cpu().numpy().copy() for name, v in self._average.vectors.items()}
        styles = [
            Style(s.name, "cin", s.credit, network, vectors[s.name]) for s in self.recipe.styles
        ]
        # One set of ranges for all, so that one engine paints any of them.
        ranges = self._pool.map(partial(measure_ranges, photos=self._photos), styles)
        calibrated = network.covering(list(ranges))
        return [replace(style, network=calibrated) for style in styles]
