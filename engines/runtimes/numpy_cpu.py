"""The `numpy` engine: the step itself, without torch and with nothing to compile."""

from collections.abc import Callable

import numpy as np

from engines.arrays import Arrays
from engines.errors import EngineError
from engines.runtimes import HostStream, Runtime, Stream
from engines.runtimes.reference import eager_streams
from engines.step.spec import StepSpec
from engines.tracing import without_torch


class NumpyRuntime(Runtime):
    """It starts a process for each frame, so it suits a still and not a video."""

    compiles, automatic, eager = False, False, True
    device, precisions, library = "the CPU", ("fp32",), f"NumPy {np.__version__}"

    def load(self, built: bytes, spec: StepSpec, precision: str) -> Callable[[], Stream]:
        if spec.needs_torch:
            raise EngineError("it runs only the built-in kinds of network")
        return lambda: _ChildStream(spec)


def _stepped(spec: StepSpec, inputs: Arrays, state: Arrays) -> tuple[list[np.ndarray], Arrays]:
    stream = eager_streams(spec)()
    stream.restore(state)
    return stream(inputs), stream.snapshot()


class _ChildStream(HostStream):
    def __init__(self, spec: StepSpec) -> None:
        self._spec, self._state = spec, Arrays()

    def __call__(self, inputs: Arrays) -> list[np.ndarray]:
        planes, self._state = without_torch(_stepped, self._spec, inputs, self._state)
        return planes

    def restore(self, snapshot: Arrays) -> None:
        self._state = {name: array.copy() for name, array in snapshot.items()}
