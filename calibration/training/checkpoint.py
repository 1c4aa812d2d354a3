"""Training checkpoints: safetensors files of the networks and the progress made.

The optimiser's moments are left out. They would triple the size, and a short warm-up finds them
again. Filters are kept in FP16, as in a style file.
"""

from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from engines.errors import UsageError
from engines.files import MALFORMED, check_format_version, write_whole
from engines.networks.grading import GRADE_WIDTH
from engines.networks.painter import is_grading

FORMAT_VERSION = 1


@dataclass
class Progress:
    """The steps taken, and the time that they took."""

    step: int = 0
    seconds: float = 0.0


def save_checkpoint(path: Path, model: nn.Module, progress: Progress) -> None:
    """Write the model's tensors and the progress, whole or not at all."""
    tensors = {
        name: (tensor.half() if tensor.ndim > 1 and "vectors" not in name else tensor)
        for name, tensor in model.state_dict().items()
    }
    metadata = {"format_version": FORMAT_VERSION, **vars(progress)}
    content = save(
        # Copies, because safetensors refuses the layers that two generators share.
        {name: tensor.cpu().contiguous().clone() for name, tensor in tensors.items()},
        {key: str(value) for key, value in metadata.items()},
    )
    write_whole(path, content)


def _graded_like(stored: dict[str, Tensor], own: dict[str, Tensor]) -> dict[str, Tensor]:
    """A checkpoint from before its network was graded or outlined takes the model's grading."""
    added = {name: own[name] for name in own.keys() - stored.keys() if is_grading(name)}
    for name in stored if added and not any(map(is_grading, stored)) else ():
        if name.startswith(("student.vectors.", "average.vectors.")):
            added[name] = torch.cat([stored[name], own[name][:, -GRADE_WIDTH:].cpu()], 1)
    return stored | added


def load_checkpoint(path: Path, model: nn.Module) -> Progress:
    """Fill `model`."""
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            check_format_version(path, metadata, FORMAT_VERSION)
            stored = {name: file.get_tensor(name) for name in file.offset_keys()}
            model.load_state_dict(_graded_like(stored, model.state_dict()))
        progress = Progress(int(metadata["step"]), float(metadata.get("seconds", 0)))
    except UsageError:
        raise
    except (SafetensorError, *MALFORMED) as error:
        raise UsageError(
            f"{path} is damaged, or not a checkpoint of this recipe: delete it to start afresh"
        ) from error
    if not all(tensor.isfinite().all() for tensor in model.parameters()):
        raise UsageError(f"{path} holds NaN or infinity: delete it to start afresh")
    return progress
