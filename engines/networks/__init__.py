"""Generators, by the architecture name that style files give."""

import warnings
from pkgutil import resolve_name
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from engines.architectures import ARCHITECTURES
from engines.errors import UsageError
from engines.files import MALFORMED
from engines.networks.generator import Generator
from engines.styles.file import Network, Style


def make_generator(architecture: str, settings: dict[str, int]) -> Generator:
    """A new generator, with random weights."""
    return resolve_name(f"{__name__}.{ARCHITECTURES[architecture]}")(**settings)


def stored_network(architecture: str, generator: Generator, *, exact: bool = False) -> Network:
    """Unless it must be `exact`, in FP16, but for batch normalisation's large sums."""
    weights = {
        name: (w if exact or "running_" in name or w.ndim == 0 else w.half()).cpu().numpy()
        for name, w in generator.state_dict().items()
    }
    return Network(architecture, dict(generator.settings), weights, {}, generator.painting_side)


class _AllocationLimit(TorchFunctionMode):
    """Stops a constructor on this thread once it has asked for so many numbers.

    A file's settings can describe a network of any size, whatever weights the file holds.
    """

    _ALLOCATORS = (torch.empty, torch.zeros, torch.ones, torch.rand, torch.randn)
    _LEAST_COST = 256  # so that countless empty layers are stopped too

    def __init__(self, numbers: int) -> None:
        self._left = numbers

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in self._ALLOCATORS and args:
            self._left -= max(torch.empty(*args, device="meta").numel(), self._LEAST_COST)
            if self._left < 0:
                raise ValueError("the settings describe a larger network than the weights do")
        return func(*args, **kwargs or {})


def load_network(style: Style) -> Generator:
    """The style's generator, ready for inference. A file that does not fit it is refused."""
    stored = style.network
    numbers = sum(weight.size for weight in stored.weights.values())
    try:
        with _AllocationLimit(2 * numbers + 2**20), warnings.catch_warnings(action="ignore"):
            network = make_generator(stored.architecture, stored.settings)
        network.load_state_dict({name: torch.tensor(w) for name, w in stored.weights.items()})
        if style.vector.shape != network.neutral_style().shape:
            raise TypeError("the style vector is for another network")
        if stored.painting_side and not network.painting_side:
            raise TypeError("the network cannot read a painting")
    except MALFORMED as error:
        raise UsageError(
            f"style '{style.name}' does not hold a network that this version knows"
        ) from error
    return network.eval().requires_grad_(False)
