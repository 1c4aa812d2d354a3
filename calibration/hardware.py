"""Where training runs, and at what precision."""

from functools import cache

import torch


def training_device() -> torch.device:
    """The GPU if there is one, or else the CPU."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def fast_dtype(device: torch.device) -> torch.dtype:
    """bf16 where the hardware has it; emulated, it is slower than FP32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.bfloat16 if native else torch.float32


def mixed_precision(device: torch.device) -> torch.autocast:
    """Autocast to bf16, where the device is fast at it."""
    return torch.autocast(device.type, torch.bfloat16, fast_dtype(device) == torch.bfloat16)


@cache
def constant(values: tuple[object, ...], device: torch.device) -> torch.Tensor:
    """Uploaded once, because each upload makes the CPU wait for the GPU."""
    return torch.tensor(values, dtype=torch.float32, device=device)
