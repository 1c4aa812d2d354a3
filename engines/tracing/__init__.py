"""Running and exporting the step without torch, which is most of an install and of a cold start.

The step stays written once. A child process imports it over a small stand-in for torch, which
computes in NumPy and records ONNX. It is a child, so that the caller may use the real torch too.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from engines.errors import EngineError

ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1"}  # the stand-in's convolution has threads of its own


def without_torch[Result](function: Callable[..., Result], *arguments: Any) -> Result:
    """Call it over the stand-in. The function, its arguments and its result must pickle."""
    child = subprocess.run(
        [sys.executable, "-P", "-m", __name__],
        input=pickle.dumps(partial(function, *arguments)),
        capture_output=True,
        # It finds the modules that we do, even where a program has added to its path.
        env=os.environ | ONE_THREAD | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
    )
    if child.returncode:
        said = child.stderr.decode(errors="replace").strip()
        error = EngineError(said.rpartition("\n")[2] or f"tracing ended with {child.returncode}")
        error.add_note(said)
        raise error
    if isinstance(result := pickle.loads(child.stdout), Exception):
        raise result
    return result
