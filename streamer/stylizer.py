"""`Stylizer`: painting RGB arrays."""

from pathlib import Path
from typing import Self

import numpy as np

from engines.errors import UsageError
from engines.ports import DEFAULT_SMOOTHING, Controls
from engines.selection import AUTO
from engines.style import DEFAULT_STYLE, find_style
from streamer.painting import Painting, Settings, start_rgb_painting


class Stylizer:
    """Paints the frames of one stream, one call each, and remembers the frames before."""

    def __init__(
        self,
        style: str | Path = DEFAULT_STYLE,
        *,
        strength: float = 1.0,
        smoothing: float = DEFAULT_SMOOTHING,
        keep_colors: bool = False,
        engine: str = AUTO,
        precision: str = AUTO,
    ) -> None:
        controls = Controls(strength, smoothing, keep_colors)
        self._settings = Settings(find_style(style), controls, engine, precision)
        self._painting: Painting | None = None

    def __call__(self, rgb: np.ndarray) -> np.ndarray:
        """Paint an H×W×3 uint8 frame. A new size starts afresh."""
        rgb = np.asarray(rgb)
        if rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3:
            raise UsageError(f"a frame must be H×W×3 uint8, not {rgb.shape} {rgb.dtype}")
        height, width, _ = rgb.shape
        painting = self._painting
        if painting is None or (painting.layout.width, painting.layout.height) != (width, height):
            painting = self._painting = start_rgb_painting(self._settings, width, height)
        planes = [np.ascontiguousarray(rgb)]
        return painting.paint(planes, painting.analyse(planes))[0]

    def reset(self) -> None:
        """Forget the frames so far, as after a seek."""
        if self._painting:
            self._painting.forget()

    def close(self) -> None:
        """Free the engine."""
        self._painting = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
