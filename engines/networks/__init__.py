"""Generators, by the architecture name that style files give."""

import torch
from torch import nn

from engines.errors import UsageError
from engines.networks.painter import Painter
from engines.style import Style

ARCHITECTURES = {"painter": Painter}


def load_network(style: Style) -> nn.Module:
    try:
        stored = style.network
        network = ARCHITECTURES[stored.architecture](**stored.settings)
        network.load_state_dict({name: torch.tensor(w) for name, w in stored.weights.items()})
        if style.vector.shape != network.neutral_style().shape:
            raise TypeError("the style vector is for another network")
    except (KeyError, TypeError, RuntimeError) as error:
        raise UsageError(
            f"style '{style.name}' does not hold a network that this version knows"
        ) from error
    return network.eval().requires_grad_(False)
