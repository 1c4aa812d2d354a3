"""`Stylizer`: painting RGB arrays."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from engines.compile.selection import AUTO, EngineConfig
from engines.errors import UsageError
from engines.step.ports import DEFAULT_SMOOTHING, Controls
from engines.styles.catalogue import DEFAULT_STYLE, find_style
from streamer.session import Session, find_settings, start_rgb_session


class Stylizer:
    """Paints the frames of one stream, one call each, and remembers the frames before."""

    def __init__(
        self,
        style: str | Path = DEFAULT_STYLE,
        *,
        strength: float = 1.0,
        smoothing: float = DEFAULT_SMOOTHING,
        keep_colors: bool = False,
        only: str | Path | None = None,
        background_style: str | Path | None = None,
        brush: float = 1.0,
        quality: str = AUTO,
        engine: str = AUTO,
        precision: str = AUTO,
    ) -> None:
        controls = Controls(strength, smoothing, keep_colors)
        self._settings = find_settings(
            style, controls, EngineConfig(engine, precision, quality, brush), only, background_style
        )
        self._session: Session | None = None

    def __call__(self, rgb: np.ndarray, seconds: float = 0) -> np.ndarray:
        """Paint an H×W×3 uint8 frame. A new size starts afresh. `seconds` is for a mask video."""
        rgb = np.asarray(rgb)
        if rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3:
            raise UsageError(f"a frame must be H×W×3 uint8, not {rgb.shape} {rgb.dtype}")
        height, width, _ = rgb.shape
        session = self._session
        if session is None or session.size != (width, height):
            session = self._session = start_rgb_session(self._settings, width, height)
        planes = [np.ascontiguousarray(rgb)]
        return session.paint(planes, session.analyse(planes, seconds))[0]

    def change(
        self,
        style: str | Path | None = None,
        *,
        strength: float | None = None,
        smoothing: float | None = None,
        keep_colors: bool | None = None,
    ) -> None:
        """From the next frame on. Only a style with another network needs a new engine."""
        old = self._settings
        given = {"strength": strength, "smoothing": smoothing, "keep_colors": keep_colors}
        changed: dict[str, Any] = {
            name: value for name, value in given.items() if value is not None
        }
        new_style = old.style if style is None else find_style(style)
        self._settings = replace(old, style=new_style, controls=replace(old.controls, **changed))
        if self._session and self._settings.engines == old.engines:
            self._session.settings = self._settings
        else:
            self._session = None

    def reset(self) -> None:
        """Forget the frames so far, as after a seek."""
        if self._session:
            self._session.forget()

    def close(self) -> None:
        """Free the engine."""
        self._session = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
