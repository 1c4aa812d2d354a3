"""All that decides how a picture is optimised."""

import math
from dataclasses import dataclass

from calibration.optimisation.style_losses import STYLE_LOSSES, StyleLoss
from engines.errors import UsageError

LBFGS, ADAM = OPTIMISERS = "lbfgs", "adam"
USUAL_LAPLACIAN = 10.0
MORE_STEPS = 2  # at each coarser scale, where a step costs a quarter
LEAST_SIDE = 72  # of the coarsest scale


@dataclass(frozen=True)
class Plan:
    """The options of `streamer optimize`."""

    method: str = "gatys"
    optimiser: str | None = None  # L-BFGS, where the loss holds still
    steps: int = 50  # at full size
    scales: int = 3
    style_weight: float = 1.0  # these are multiples of the usual
    content_weight: float = 1.0
    variation_weight: float = 1.0
    laplacian_weight: float | None = None
    painting_scale: float = 1.0  # its side against the picture's, when both are made square
    seed: int = 0

    def __post_init__(self) -> None:
        if self.method not in STYLE_LOSSES:
            raise UsageError(f"unknown method '{self.method}': choose {', '.join(STYLE_LOSSES)}")
        if self.optimiser not in (None, *OPTIMISERS):
            raise UsageError(
                f"unknown optimizer '{self.optimiser}': choose {' or '.join(OPTIMISERS)}"
            )
        if self.optimiser == LBFGS and self.likeness.changes:
            raise UsageError(f"{self.method}'s loss changes at each step, so it needs {ADAM}")
        weights = self.style_weight, self.content_weight, self.variation_weight, self.laplacian
        if not all(0 <= weight < math.inf for weight in weights):
            raise UsageError("a weight must be 0 or more")
        if not 0.25 <= self.painting_scale <= 2:
            raise UsageError(f"brush must be from 0.25 to 2, not {self.painting_scale}")

    @property
    def likeness(self) -> type[StyleLoss]:
        return STYLE_LOSSES[self.method]

    @property
    def chosen_optimiser(self) -> str:
        return self.optimiser or (ADAM if self.likeness.changes else LBFGS)

    @property
    def laplacian(self) -> float:
        usual = float(self.method == "laplacian")
        return USUAL_LAPLACIAN * (usual if self.laplacian_weight is None else self.laplacian_weight)

    def stages(self, rows: int, columns: int) -> list[tuple[tuple[int, int], int]]:
        """The size and the steps of each scale, coarsest first."""
        halvings = range(min(self.scales, max(min(rows, columns) // LEAST_SIDE, 1).bit_length()))
        return [((rows >> n, columns >> n), self.steps * MORE_STEPS**n) for n in halvings[::-1]]
