"""Generators, by the architecture name that style files give."""

from pkgutil import resolve_name

import torch

from engines.architectures import ARCHITECTURES
from engines.errors import UsageError
from engines.networks.generator import Generator
from engines.style import Network, Style


def make_generator(architecture: str, settings: dict[str, int]) -> Generator:
    return resolve_name(f"{__name__}.{ARCHITECTURES[architecture]}")(**settings)


def stored_network(architecture: str, generator: Generator, *, exact: bool = False) -> Network:
    """Unless it must be `exact`, in FP16, but for batch normalisation's large sums."""
    weights = {
        name: (w if exact or "running_" in name or w.ndim == 0 else w.half()).cpu().numpy()
        for name, w in generator.state_dict().items()
    }
    return Network(architecture, dict(generator.settings), weights, {}, generator.painting_side)


def load_network(style: Style) -> Generator:
    try:
        stored = style.network
        network = make_generator(stored.architecture, stored.settings)
        network.load_state_dict({name: torch.tensor(w) for name, w in stored.weights.items()})
        if style.vector.shape != network.neutral_style().shape:
            raise TypeError("the style vector is for another network")
    except (KeyError, TypeError, RuntimeError) as error:
        raise UsageError(
            f"style '{style.name}' does not hold a network that this version knows"
        ) from error
    return network.eval().requires_grad_(False)
