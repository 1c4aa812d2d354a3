"""What an engine is built from. Needs no torch."""

from dataclasses import dataclass, replace
from enum import StrEnum
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from engines.architectures import is_drawn, module_of, needs_torch
from engines.layout import Layout
from engines.styles.file import Style

if TYPE_CHECKING:
    import torch

    from engines.step.step import Graph

STEP = "engines.step.step:Step"


class MaskSource(StrEnum):
    """Where the region's mask comes from."""

    PERSON = "person"  # the step's own segmenter
    PROBABILITY = "probability"  # an input at the flow's size, which the step steadies and refines
    PICTURE = "picture"  # an input of bytes at the frame's size, which the step feathers


@dataclass(frozen=True)
class StepSpec:
    """The styles stand for their networks: the engine takes any vector of those."""

    styles: tuple[Style, ...]  # the main one, and perhaps one for what is outside the mask
    layout: Layout
    mask: MaskSource | None = None
    graph_class: str = STEP

    def __post_init__(self) -> None:
        drawn = any(is_drawn(style.network.architecture) for style in self.styles)
        object.__setattr__(self, "layout", replace(self.layout, drawn=drawn))

    @property
    def has_weights(self) -> bool:
        """Without any, there is nothing to run in a lower precision."""
        return any(style.network.weights for style in self.styles)

    @property
    def needs_torch(self) -> bool:
        """Otherwise `engines.tracing` can export it, and run it for the check."""
        ours = self.graph_class == STEP and self.layout.assisted
        return not ours or any(needs_torch(style.network.architecture) for style in self.styles)

    @property
    def proxy(self) -> "StepSpec":
        """On a proxy of the frame, unless a mask must show the source itself."""
        plain = self.mask is None or (self.mask == MaskSource.PERSON and len(self.styles) > 1)
        return replace(self, layout=self.layout.proxy) if plain else self

    def graph(self, dtype: "torch.dtype | None" = None) -> "Graph":
        """The torch module, with its generators in `dtype`."""
        return resolve_name(self.graph_class)(self, dtype)

    @property
    def key(self) -> tuple[object, ...]:
        """The same for specs that one engine can serve."""
        networks = [(style.network.digest, style.vector.shape) for style in self.styles]
        return networks, self.layout, self.mask, self.graph_class

    @property
    def modules(self) -> list[str]:
        """The graph's code is these, and all that they import."""
        networks = (module_of(style.network.architecture) for style in self.styles)
        return [self.graph_class.partition(":")[0], *networks]
