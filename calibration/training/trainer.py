"""The training loop, for every method."""

import copy
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from calibration.losses.objective import Losses
from calibration.methods import make_method
from calibration.methods.method import Materials, Student
from calibration.training.checkpoint import Progress, load_checkpoint, save_checkpoint
from calibration.training.optimiser import Optimiser
from calibration.training.replay import Replayer
from engines.errors import StreamerError
from engines.styles.file import Style

WARM_UP_STEPS = 50
DECAYING_SHARE = 0.7  # of the run, at its end, over which the learning rate falls
AVERAGED_STEPS = (
    200  # the saved weights are a running mean, which evens out the discriminator's swings
)


class DivergedError(StreamerError):
    """The step's gradients were not used, so the weights are still good."""


class Trainer:
    """Advances a method's student, and keeps a moving average of its weights."""

    def __init__(self, materials: Materials) -> None:
        self.recipe = recipe = materials.recipe
        torch.manual_seed(recipe.seed)
        self.method = method = make_method(materials)
        self._styles_per_step = min(recipe.styles_per_step, len(recipe.styles))
        # A core to each style is faster than all cores on one small batch.
        threads = max(torch.get_num_threads() // self._styles_per_step, 1)
        self._pool = ThreadPoolExecutor(
            self._styles_per_step, initializer=torch.set_num_threads, initargs=(threads,)
        )
        self.average = copy.deepcopy(method.student).requires_grad_(False).eval()
        self._start = (
            copy.deepcopy(self.average).to(materials.device) if recipe.start_share else None
        )
        self.model = nn.ModuleDict(
            {"student": method.student, "average": self.average, "objectives": method.objectives}
        )
        self.model.to(materials.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._optimiser = Optimiser(method.student, method.student.vectors, method.objectives)
        self.progress, self._first_step = Progress(), 0
        on_gpu = materials.device.type == "cuda"
        torch.backends.cudnn.benchmark = on_gpu
        replays = recipe.replay and on_gpu and method.replayable and self._styles_per_step == 1
        self._replayer = Replayer(self.model) if replays else None

    def resume(self, checkpoint: Path) -> None:
        self.progress = load_checkpoint(checkpoint, self.model)
        self._first_step = self.progress.step
        torch.manual_seed(self.recipe.seed + self._first_step)  # or the same crops come again

    def save(self, checkpoint: Path) -> None:
        save_checkpoint(checkpoint, self.model, self.progress)

    @property
    def share_done(self) -> float:
        by_time = self.progress.seconds / 60 / self.recipe.minutes
        return min(max(self.progress.step / self.recipe.steps, by_time), 1)

    def _learning_rate(self) -> float:
        rising = (self.progress.step - self._first_step + 1) / WARM_UP_STEPS
        falling = (1 - self.share_done) / DECAYING_SHARE
        return self.recipe.learning_rate * min(1, rising, max(falling, 0.02))

    def _add_gradients(self, turn: int) -> Losses:
        style = self.recipe.styles[turn % len(self.recipe.styles)]

        def lesson() -> Losses:
            random = np.random.default_rng([self.recipe.seed, turn, 1])
            losses, own = self.method.lesson(style, random)
            weights = self.method.weights | style.weights
            (own + sum(weights[name] * loss for name, loss in losses.items())).backward()
            return {name: loss.detach() for name, loss in losses.items()}

        return self._replayer(style.name, lesson) if self._replayer else lesson()

    def _clip_gradients(self) -> Tensor:
        """Whether they were finite. If not they are cleared, without waiting for the GPU to say."""
        critics = [w.grad for w in self.method.objectives.parameters() if w.grad is not None]
        norm = nn.utils.clip_grad_norm_(self.method.student.parameters(), 1.0)
        finite = (norm + nn.utils.get_total_norm(critics)).isfinite()
        diverged = ~finite
        for weight in self.model.parameters():
            if weight.grad is not None:
                weight.grad.masked_fill_(diverged, 0)
        return finite

    def _update_average(self) -> None:
        student, share = self.method.student, max(1 / AVERAGED_STEPS, 10 / (self.progress.step + 9))
        means: list[Tensor] = list(self.average.parameters())
        get_ema_multi_avg_fn(1 - share)(means, list(student.parameters()), None)
        for kept, now in zip(self.average.buffers(), student.buffers(), strict=True):
            kept.copy_(now)

    def advance(self) -> list[dict[str, float]]:
        """Take one step, on the next styles in turn, and return each one's unweighted losses."""
        started = time.monotonic()
        self.model.zero_grad()
        first = self.progress.step * self._styles_per_step
        turns = range(first, first + self._styles_per_step)
        losses = list(self._pool.map(self._add_gradients, turns))
        finite = self._clip_gradients()
        self._optimiser.step(self._learning_rate())
        if not finite:
            raise DivergedError(f"training diverged at step {self.progress.step}")
        figures = [dict(zip(x, torch.stack([*x.values()]).tolist(), strict=True)) for x in losses]
        self.progress.step += 1
        self._update_average()
        self.progress.seconds += time.monotonic() - started
        return figures

    def _mixed_with_start(self) -> Student:
        """A short run forgets what a long one knew, and a mean of their weights keeps both."""
        if self._start is None:
            return self.average
        mixed = copy.deepcopy(self.average)
        for ours, first in zip(mixed.parameters(), self._start.parameters(), strict=True):
            ours.lerp_(first, self.recipe.start_share)
        return mixed

    def styles(self) -> list[Style]:
        """The styles as they are now, calibrated for INT8."""
        with torch.no_grad():
            student = self.method.finished(self._mixed_with_start())
            return self.method.calibrated(self.method.styles(student), student)
