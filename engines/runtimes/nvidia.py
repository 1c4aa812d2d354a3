"""Whether there is an NVIDIA card, asked of its driver so that no heavy library is imported."""

import ctypes
import sys
from functools import cache

NO_GPU = "no NVIDIA GPU with a working driver was found"


@cache
def driver() -> ctypes.CDLL:
    """The CUDA driver's library. Raises OSError if there is none."""
    return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")


@cache
def has_gpu() -> bool:
    """Whether the driver works, and a card is visible."""
    try:
        return driver().cuInit(0) == 0
    except OSError:
        return False
