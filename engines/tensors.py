"""Between pictures as arrays and as tensors."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor


def to_batch(pictures: Sequence[np.ndarray]) -> Tensor:
    """Stack H×W×C arrays as a channels-last N×C×H×W tensor."""
    return torch.from_numpy(np.stack(pictures)).permute(0, 3, 1, 2)


def to_pictures(batch: Tensor) -> np.ndarray:
    """From RGB in 0..1 to N×H×W×3 bytes."""
    return (batch.permute(0, 2, 3, 1) * 255).round().byte().cpu().contiguous().numpy()
