"""Turning gradients into steps: Muon for the student's inner layers, and Adam for the rest."""

import torch
from torch import Tensor, nn

MIN_MUON_CHANNELS = 16  # the filters that read or write pixels are too narrow to orthogonalise
FILTER_PACE, VECTOR_PACE, DISCRIMINATOR_PACE = 1.0, 6.0, 0.6  # multiples of the learning rate


def _as_matrix(weight: Tensor) -> Tensor:
    """A view of channels-last filters, one to a row."""
    return weight.movedim(1, -1).view(len(weight), -1)


class Optimiser:
    """Steps the generator, the style vectors and the discriminators, each at its own pace."""

    def __init__(self, student: nn.Module, vectors: nn.Module, critics: nn.Module) -> None:
        apart = set(vectors.parameters())
        weights = [w for w in student.parameters() if w.requires_grad and w not in apart]
        self._matrices = {
            weight: _as_matrix(weight.detach())
            for weight in weights
            if weight.ndim in (2, 4) and min(weight.shape[:2]) >= MIN_MUON_CHANNELS
        }
        muon = torch.optim.Muon(
            [{"params": self._matrices.values(), "pace": FILTER_PACE}],
            weight_decay=0.03,
            adjust_lr_fn="match_rms_adamw",
        )
        adam = torch.optim.Adam(
            [
                {"params": [w for w in weights if w not in self._matrices], "pace": 1.0},
                {"params": vectors.parameters(), "pace": VECTOR_PACE, "betas": (0.7, 0.99)},
                {"params": critics.parameters(), "pace": DISCRIMINATOR_PACE, "betas": (0.0, 0.99)},
            ],
            betas=(0.9, 0.99),
            fused=next(student.parameters()).is_cpu,
        )
        self._parts = muon, adam

    def step(self, learning_rate: float) -> None:
        for weight, matrix in self._matrices.items():
            matrix.grad = None if weight.grad is None else _as_matrix(weight.grad)
        for part in self._parts:
            for group in part.param_groups:
                group["lr"] = group["pace"] * learning_rate
            part.step()
