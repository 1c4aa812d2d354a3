"""The training loop."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from calibration.checkpoint import load_checkpoint, save_checkpoint
from calibration.crops import photo_crops
from calibration.hardware import mixed_precision
from calibration.objective import StyleObjective
from calibration.ranges import measure_ranges
from calibration.recipe import Recipe
from calibration.vgg import Vgg16
from engines.errors import StreamerError
from engines.networks.painter import Painter
from engines.style import Style

WARM_UP_STEPS = 50
DECAYING_SHARE = 0.5  # of the run, at its end, over which the learning rate falls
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
        photos: Sequence[np.ndarray],
        vgg: Vgg16,
    ) -> None:
        torch.manual_seed(recipe.seed)
        self.recipe, self._photos, self._device = recipe, photos, vgg.mean.device
        self._random = np.random.default_rng(recipe.seed)
        self._objectives = {
            style.name: StyleObjective(paintings[style.name], style, recipe.crop, vgg, self._random)
            for style in recipe.styles
        }
        self._student = _Student(recipe)
        self._average = copy.deepcopy(self._student).requires_grad_(False)
        objectives = nn.ModuleDict(self._objectives)
        self._model = nn.ModuleDict(
            {"student": self._student, "average": self._average, "objectives": objectives}
        )
        self._model.to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._optimiser = torch.optim.Adam(
            [
                {"params": self._student.network.parameters(), "pace": 1.0},
                {"params": self._student.vectors.parameters(), "pace": 3.0},
                {"params": objectives.parameters(), "pace": 0.6, "betas": (0.0, 0.99)},
            ],
            betas=(0.9, 0.99),
            fused=True,
        )
        self.step = self._first_step = 0

    def resume(self, checkpoint: Path) -> None:
        self.step = self._first_step = load_checkpoint(checkpoint, self._model)
        # Or every continuation would begin with the same crops.
        seed = self.recipe.seed + self.step
        self._random.bit_generator.state = np.random.default_rng(seed).bit_generator.state

    def save(self, checkpoint: Path) -> None:
        save_checkpoint(checkpoint, self._model, self.step)

    def _learning_rate(self) -> float:
        rising = (self.step - self._first_step + 1) / WARM_UP_STEPS
        falling = (1 - self.step / self.recipe.steps) / DECAYING_SHARE
        return self.recipe.learning_rate * min(1, rising, max(falling, 0.02))

    def advance(self) -> dict[str, float]:
        """Take one step, on the next style in turn, and return its unweighted losses."""
        style = self.recipe.styles[self.step % len(self.recipe.styles)]
        photos = photo_crops(self._photos, self.recipe.batch, self.recipe.crop, self._random)
        paint = partial(self._student, style.name)
        losses, critic_loss = self._objectives[style.name](paint, photos.to(self._device))
        total = critic_loss + sum(w * losses[name] for name, w in asdict(style.weights).items())
        self._optimiser.zero_grad()
        total.backward()
        if not nn.utils.clip_grad_norm_(self._student.parameters(), 1.0).isfinite():
            raise StreamerError(f"training diverged at step {self.step}: lower learning_rate")
        for group in self._optimiser.param_groups:
            group["lr"] = group["pace"] * self._learning_rate()
        self._optimiser.step()
        self.step += 1
        for mean, now in zip(self._average.parameters(), self._student.parameters(), strict=True):
            mean.lerp_(now.detach(), max(1 / AVERAGED_STEPS, 10 / (self.step + 9)))
        return {name: loss.item() for name, loss in losses.items()}

    def styles(self) -> list[Style]:
        """The styles as they are now, calibrated for INT8."""
        weights = {k: w.cpu().half().numpy() for k, w in self._average.network.state_dict().items()}
        styles = [
            Style(
                name=style.name,
                family="cin",
                credit=style.credit,
                architecture="painter",
                settings=self._average.network.settings,
                weights=weights,
                vector=self._average.vectors[style.name].cpu().numpy().copy(),
            )
            for style in self.recipe.styles
        ]
        return [replace(s, int8_ranges=measure_ranges(s, self._photos)) for s in styles]
