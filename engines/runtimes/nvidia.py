"""Whether there is an NVIDIA card, asked of its driver so that no heavy library is imported."""

import ctypes
import sys
from functools import cache

NO_GPU = "no NVIDIA GPU with a working driver was found"


@cache
def has_gpu() -> bool:
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return driver.cuInit(0) == 0  # it fails if no device is visible
