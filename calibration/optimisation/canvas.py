"""Optimising a picture from coarse to fine, and a clip's frames one from another."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from calibration.losses.perceptual import feature_loss, laplacian, mean_of, variation_loss
from calibration.optimisation.plan import LBFGS, Plan
from calibration.pretrained.vgg import Vgg
from calibration.warping import follow
from engines.errors import StreamerError
from engines.networks.published.wct import colouring_of, recoloured
from engines.tensors import to_batch, to_pictures

CONTENT_LAYER = "relu4_2"
VARIATION, RANGE, STEADINESS = 10.0, 100.0, 100.0
DETAIL = 0.7
ADAM_RATE, LBFGS_HISTORY = 0.025, 15
LEAST_PAINTING_SIDE = 32


@dataclass(frozen=True)
class Source:
    """A style image, its share of the style loss, and the mask where it applies."""

    painting: np.ndarray
    share: float = 1.0
    mask: np.ndarray | None = None  # where in the picture it applies, from 0 to 1


def _resized(picture: Tensor, size: Sequence[int]) -> Tensor:
    return F.interpolate(picture, tuple(size), mode="bicubic", antialias=True).clamp(0, 1)


class Canvas:
    """`result` is at any moment the picture so far."""

    def __init__(self, plan: Plan, vgg: Vgg, sources: Sequence[Source]) -> None:
        torch.manual_seed(plan.seed)
        self._plan, self._vgg, self._sources = plan, vgg, sources
        self._last_layer = max(CONTENT_LAYER, *plan.likeness.layers)
        self._targets_size: Sequence[int] = ()
        self._previous: np.ndarray | None = None

    def _tensor(self, picture: np.ndarray) -> Tensor:
        scale = 255 if picture.dtype == np.uint8 else 1
        return to_batch([np.atleast_3d(picture)]).to(self._vgg.mean.device) / scale

    @property
    def result(self) -> np.ndarray:
        picture = _resized(self._pixels.detach(), self._content.shape[2:])
        masks = [self._tensor(s.mask) for s in self._sources if s.mask is not None]
        if masks:
            picture = self._content.lerp(
                picture, _resized(torch.stack(masks).sum(0), picture.shape[2:])
            )
        return to_pictures(picture)[0]

    def _aim(self, size: Sequence[int]) -> None:
        if size == self._targets_size:
            return
        self._targets_size, self._targets = size, []
        total, layers = sum(source.share for source in self._sources), self._plan.likeness.layers
        own = self._vgg(_resized(self._content, size), max(layers))
        for source in self._sources:
            sides = source.painting.shape[:2]
            scale = self._plan.painting_scale * math.sqrt(math.prod(size) / math.prod(sides))
            wanted = [max(round(side * scale), LEAST_PAINTING_SIDE) for side in sides]
            features = self._vgg(_resized(self._tensor(source.painting), wanted), max(layers))
            style_losses = {
                layer: self._plan.likeness(features[layer], own[layer]) for layer in layers
            }
            mask = None if source.mask is None else self._tensor(source.mask)
            self._targets.append((source.share / total, style_losses, mask))

    def _objective(
        self, content: Tensor, held: tuple[Tensor, Tensor] | None
    ) -> Callable[[], Tensor]:
        plan, wanted = self._plan, self._vgg(content, CONTENT_LAYER)[CONTENT_LAYER]

        style_weight = plan.style_weight * plan.likeness.weight
        if plan.scales > 1 and content.shape == self._content.shape:
            style_weight *= plan.likeness.finish

        def loss() -> Tensor:
            x = self._pixels
            features = self._vgg(x, self._last_layer)
            total = plan.content_weight * feature_loss(features[CONTENT_LAYER], wanted)
            for share, style_losses, mask in self._targets:
                gap = mean_of(
                    measure(features[layer], mask) for layer, measure in style_losses.items()
                )
                total = total + style_weight * share * gap
            total = total + plan.variation_weight * VARIATION * variation_loss(x)
            total = total + RANGE * (x - x.detach().clamp(0, 1)).square().mean()
            if plan.laplacian:
                total = total + plan.laplacian * feature_loss(laplacian(x), laplacian(content))
            if held:
                total = total + STEADINESS * (held[1] * (x - held[0]).square()).mean()
            return total

        return loss

    def _descend(
        self, start: Tensor, steps: int, held: tuple[Tensor, Tensor] | None = None
    ) -> Iterator[float]:
        self._aim(start.shape[2:])
        loss = self._objective(_resized(self._content, start.shape[2:]), held)
        pixels = self._pixels = start.contiguous().clone().requires_grad_()
        optimiser: torch.optim.Optimizer = torch.optim.Adam([pixels], ADAM_RATE)
        if self._plan.chosen_optimiser == LBFGS:
            optimiser = torch.optim.LBFGS([pixels], 1, 1, None, 0, 0, LBFGS_HISTORY)
        best = math.inf, start

        def evaluate() -> float:
            pixels.grad = None
            # A sum, not a mean: L-BFGS ignores curvature below a fixed size.
            (value := loss()).mul(pixels.numel()).backward()
            return float(value.detach())

        for _ in range(steps):
            before = pixels.detach().clone()
            value = optimiser.step(evaluate)
            if value < best[0] or (self._plan.likeness.changes and math.isfinite(value)):
                best = value, before
            elif not math.isfinite(best[0]):
                raise StreamerError("the loss is not a number: try lower weights")
            elif not value < 2 * best[0]:  # with no line search, a step can overshoot
                pixels.detach().copy_(best[1])
                optimiser.state.clear()
            yield value

    def _recoloured(self) -> Tensor:
        """With the style images' colours, which VGG's gradients are slow to find."""
        total, shares = torch.zeros_like(self._content), torch.full_like(self._content, 1e-6)
        for source in self._sources:
            mask = (
                1 if source.mask is None else _resized(self._tensor(source.mask), total.shape[2:])
            )
            total = total + source.share * mask * recoloured(
                self._content, colouring_of(self._tensor(source.painting))
            )
            shares = shares + source.share * mask
        return ((total + 1e-6 * self._content) / shares).clamp(0, 1)

    def paint(self, picture: np.ndarray) -> Iterator[float]:
        """Yields the share that is done, after each step."""
        self._content, self._previous = self._tensor(picture), picture
        self._pixels = base = self._recoloured() if self._plan.scales > 1 else self._content
        stages = self._plan.stages(*picture.shape[:2])
        work, done = sum(math.prod(size) * steps for size, steps in stages), 0
        for size, steps in stages:
            # The coarser scale never saw the finer detail, so that is given back.
            unseen = _resized(base, size) - _resized(_resized(base, self._pixels.shape[2:]), size)
            for _ in self._descend(_resized(self._pixels.detach(), size) + DETAIL * unseen, steps):
                done += math.prod(size)
                yield done / work

    def paint_next(self, frame: np.ndarray) -> Iterator[float]:
        """From the last result, moved along the flow, and held to it where the flow is sure."""
        move, sure = (None, None) if self._previous is None else follow(self._previous, frame)
        if move is None or sure is None or sure.mean() < 0.3:  # the first frame, or a cut
            yield from self.paint(frame)
            return
        moved, trust = self._tensor(move(self.result)), self._tensor(sure.astype(np.float32))
        self._content, self._previous, steps = (
            self._tensor(frame),
            frame,
            max(self._plan.steps // 2, 1),
        )
        for step, _ in enumerate(self._descend(moved, steps, (moved, trust)), 1):
            yield step / steps
