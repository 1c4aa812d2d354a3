"""Turning gradients into steps: Muon for the painter's inner filters, and Adam for the rest."""

import torch
from torch import Tensor, nn

MIN_MUON_CHANNELS = 16  # the filters that read or write pixels are too narrow to orthogonalise
FILTER_PACE, VECTOR_PACE, CRITIC_PACE = 1.0, 6.0, 0.6  # multiples of the learning rate


def _as_matrix(filters: Tensor) -> Tensor:
    """A view of channels-last filters, one to a row."""
    return filters.permute(0, 2, 3, 1).view(len(filters), -1)


class Optimiser:
    def __init__(self, network: nn.Module, vectors: nn.Module, critics: nn.Module) -> None:
        self._matrices = {
            weight: _as_matrix(weight.detach())
            for weight in network.parameters()
            if weight.ndim == 4 and min(weight.shape[:2]) >= MIN_MUON_CHANNELS
        }
        others = [weight for weight in network.parameters() if weight not in self._matrices]
        muon = torch.optim.Muon(
            [{"params": self._matrices.values(), "pace": FILTER_PACE}],
            weight_decay=0.03,
            adjust_lr_fn="match_rms_adamw",
        )
        adam = torch.optim.Adam(
            [
                {"params": others, "pace": 1.0},
                {"params": vectors.parameters(), "pace": VECTOR_PACE, "betas": (0.7, 0.99)},
                {"params": critics.parameters(), "pace": CRITIC_PACE, "betas": (0.0, 0.99)},
            ],
            betas=(0.9, 0.99),
            fused=True,
        )
        self._parts = muon, adam

    def step(self, learning_rate: float) -> None:
        for filters, matrix in self._matrices.items():
            matrix.grad = None if filters.grad is None else _as_matrix(filters.grad)
        for part in self._parts:
            for group in part.param_groups:
                group["lr"] = group["pace"] * learning_rate
            part.step()
