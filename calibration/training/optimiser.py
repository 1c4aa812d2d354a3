"""Turning gradients into steps: Muon for the student's inner layers, and Adam for the rest."""

import torch
from torch import Tensor, nn

from calibration.hardware import fast_dtype

MIN_MUON_CHANNELS = 16  # the filters that read or write pixels are too narrow to orthogonalise
VECTOR_PACE, DISCRIMINATOR_PACE = 6.0, 0.6  # multiples of the learning rate
MOMENTUM, WEIGHT_DECAY = 0.95, 0.03
NEWTON_SCHULZ, NEWTON_SCHULZ_STEPS = (3.4445, -4.775, 2.0315), 5
ADAMS_RMS = 0.2  # of a step, in learning rates; Muon's are made as large, so that one rate serves


def _orthogonalised(matrix: Tensor) -> Tensor:
    """With all its singular values near 1, by Newton-Schulz iteration."""
    tall = len(matrix) > matrix.shape[1]
    x = matrix.T if tall else matrix
    x = (x / (x.norm() + 1e-7)).to(fast_dtype(x.device))
    linear, cubic, quintic = NEWTON_SCHULZ
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = x @ x.T
        x = x.addmm(gram.addmm(gram, gram, beta=cubic, alpha=quintic), x, beta=linear)
    return x.T if tall else x


class Muon:
    """Jordan's optimiser (2024). torch's own needs bf16, which most CPUs only emulate."""

    def __init__(self, weights: list[Tensor]) -> None:
        self._momenta = {weight: torch.zeros_like(weight) for weight in weights}

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        for weight, momentum in self._momenta.items():
            if weight.grad is not None:
                ahead = weight.grad.lerp(momentum.lerp_(weight.grad, 1 - MOMENTUM), MOMENTUM)
                filters = ahead.movedim(1, -1)  # channels-last, so that flattening copies nothing
                update = _orthogonalised(filters.flatten(1))
                size = ADAMS_RMS * max(update.shape) ** 0.5
                weight.mul_(1 - learning_rate * WEIGHT_DECAY)
                weight.sub_(update.reshape_as(filters).movedim(-1, 1), alpha=learning_rate * size)


class Optimiser:
    """Steps the generator, the style vectors and the discriminators, each at its own pace."""

    def __init__(self, student: nn.Module, vectors: nn.Module, critics: nn.Module) -> None:
        apart = set(vectors.parameters())
        weights = [w for w in student.parameters() if w.requires_grad and w not in apart]
        inner = [w for w in weights if w.ndim in (2, 4) and min(w.shape[:2]) >= MIN_MUON_CHANNELS]
        self._muon, apart = Muon(list(inner)), set(inner)
        self._adam = torch.optim.Adam(
            [
                {"params": [w for w in weights if w not in apart], "pace": 1.0},
                {"params": vectors.parameters(), "pace": VECTOR_PACE, "betas": (0.7, 0.99)},
                {"params": critics.parameters(), "pace": DISCRIMINATOR_PACE, "betas": (0.0, 0.99)},
            ],
            betas=(0.9, 0.99),
            fused=next(student.parameters()).is_cpu,
        )

    def step(self, learning_rate: float) -> None:
        self._muon.step(learning_rate)
        for group in self._adam.param_groups:
            group["lr"] = group["pace"] * learning_rate
        self._adam.step()
