"""Training checkpoints: safetensors files of the networks and the step reached.

Adam's moments are left out. They would triple the size, and a short warm-up finds them again.
"""

from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import nn

from engines.errors import UsageError
from engines.files import check_format_version, write_whole

FORMAT_VERSION = 1


def save_checkpoint(path: Path, model: nn.Module, step: int) -> None:
    tensors = {name: tensor.cpu().contiguous() for name, tensor in model.state_dict().items()}
    write_whole(path, save(tensors, {"format_version": str(FORMAT_VERSION), "step": str(step)}))


def load_checkpoint(path: Path, model: nn.Module) -> int:
    """Fill `model`, and return the step reached."""
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            check_format_version(path, metadata, FORMAT_VERSION)
            model.load_state_dict({name: file.get_tensor(name) for name in file.offset_keys()})
        return int(metadata["step"])
    except (SafetensorError, KeyError, RuntimeError) as error:
        raise UsageError(f"{path} is not a checkpoint of this recipe") from error
