"""The interface that every engine shares. Each runtime imports its vendor's library lazily."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from engines.layout import Layout
from engines.ports import Arrays
from engines.style import Style

# Paints one stream's frames in order, and holds its state. The planes it returns are the caller's.
Stream = Callable[[Arrays], list[np.ndarray]]


@dataclass(frozen=True)
class Engine:
    """A frame graph that is ready to run, for any number of streams."""

    name: str
    precision: str
    open_stream: Callable[[], Stream]


class Runtime(Protocol):
    """Makes engines. Its constructor raises EngineError if it cannot work on this machine."""

    description: str  # library version and device; compiled engines are valid for these alone
    precisions: tuple[str, ...]  # those that work here, fastest first

    def build(self, style: Style, layout: Layout, precision: str) -> bytes:
        """Do the slow part, and return what the cache should keep."""

    def load(
        self, built: bytes, style: Style, layout: Layout, precision: str
    ) -> Callable[[], Stream]: ...
