"""`Stylizer`: stylizing RGB arrays."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Self, Unpack

import numpy as np

from engines.errors import UsageError
from engines.styles.catalogue import DEFAULT_STYLE, find_style
from streamer.session import Session, start_rgb_session
from streamer.settings import ControlOptions, Options, make_settings


class Stylizer:
    """Stylizes the frames of one stream, one call each, and remembers the frames before."""

    def __init__(self, style: str | Path = DEFAULT_STYLE, **options: Unpack[Options]) -> None:
        self._settings = make_settings(style, options)
        self._session: Session | None = None

    def __call__(self, rgb: np.ndarray, seconds: float = 0) -> np.ndarray:
        """Stylize an H×W×3 uint8 frame. A new size starts afresh. `seconds` is for a mask video."""
        rgb = np.asarray(rgb)
        if rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3:
            raise UsageError(f"a frame must be H×W×3 uint8, not {rgb.shape} {rgb.dtype}")
        height, width, _ = rgb.shape
        session = self._session
        if session is None or session.size != (width, height):
            session = self._session = start_rgb_session(self._settings, width, height)
        return session.stylize(session.analyse([np.ascontiguousarray(rgb)], seconds))[0]

    def change(self, style: str | Path | None = None, **controls: Unpack[ControlOptions]) -> None:
        """From the next frame on. Only a style with another network needs a new engine."""
        old = self._settings
        changed: dict[str, Any] = {k: v for k, v in controls.items() if v is not None}
        new_style = old.style if style is None else find_style(style)
        self._settings = replace(old, style=new_style, controls=replace(old.controls, **changed))
        if self._session and self._settings.session_key == old.session_key:
            self._session.settings = self._settings
        else:
            self._session = None

    def reset(self) -> None:
        """Forget the frames so far, as after a seek."""
        if self._session:
            self._session.restart()

    def close(self) -> None:
        """Free the engine."""
        self._session = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
