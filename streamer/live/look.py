"""The settings that can change while live, and the file that remembers them and the presets."""

import logging
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from filelock import FileLock
from platformdirs import user_config_path
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from engines.errors import UsageError
from engines.files import write_whole
from engines.step.controls import DEFAULT_SMOOTHING, Controls
from engines.styles.catalogue import DEFAULT_STYLE, blend
from streamer.failures import cause_of
from streamer.live.menu import Menu
from streamer.settings import ControlOptions, Settings

log = logging.getLogger(__name__)

MAX_PRESETS, MAX_PRESET_NAME = 100, 60
LEAST_REMEMBERED_STRENGTH = 0.5  # with less, the picture is more camera than paint
LOCK_SECONDS = 5

Share = Annotated[float, Field(ge=0, le=1)]


class Look(BaseModel):
    """The page's controls, as the API shows them and live.json stores them."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    style: str = DEFAULT_STYLE
    blend_with: str | None = None
    blend: Share = 0.5  # the share of `blend_with`
    strength: Share = 1.0
    smoothing: Share = DEFAULT_SMOOTHING
    keep_colors: bool = False
    only: str | None = None  # the name of a region
    background_style: str | None = None  # for what is outside it
    mirror: bool = False
    split: Share = 0.0  # how much of the studio's view, from the left, is unpainted

    @property
    def controls(self) -> Controls:
        return Controls(**self.model_dump(include=set(ControlOptions.__optional_keys__)))

    def settings(self, menu: Menu) -> Settings:
        """Only names on the menu count, so that a page can never name a file."""
        if self.only is not None and self.only not in menu.regions:
            raise UsageError(f"unknown region {self.only!r}: choose {', '.join(menu.regions)}")
        names = [self.style] if self.blend_with is None else [self.style, self.blend_with]
        if unknown := [
            n for n in (*names, self.background_style) if n is not None and n not in menu
        ]:
            raise UsageError(f"unknown style {unknown[0]!r}: choose {', '.join(menu)}")
        styles = [menu[name] for name in names]
        style = blend(styles, [1 - self.blend, self.blend]) if styles[1:] else styles[0]
        region = menu.regions.get(self.only or "")
        background = menu.get(self.background_style or "") if region else None
        return Settings(style, self.controls, region=region, background=background)


class _Remembered(BaseModel):
    look: Look = Look()
    presets: dict[str, Look] = {}


def settings_path() -> Path:
    """live.json: in `STREAMER_CONFIG`, or else in the user's configuration folder."""
    folder = os.environ.get("STREAMER_CONFIG") or user_config_path("style-streamer", False)
    return Path(folder, "live.json")


def _recall(path: Path) -> _Remembered | None:
    try:
        return _Remembered.model_validate_json(path.read_text("utf-8-sig"))
    except FileNotFoundError:
        pass
    except (OSError, ValueError):
        log.warning("cannot read the settings in %s; they are set aside as .damaged", path)
        with suppress(OSError):
            path.replace(path.with_suffix(".damaged"))
    return None


class Looks:
    """The present look and the presets. Any thread may change them."""

    def __init__(self, menu: Menu, path: Path, given: dict[str, Any]) -> None:
        self.menu, self._path, self._lock = menu, path, threading.Lock()
        self._kept = _recall(path) or _Remembered()
        look = self._kept.look
        if not {look.style, look.blend_with} <= {*menu, None}:  # a style file of an earlier run
            look = look.model_copy(update={"style": DEFAULT_STYLE, "blend_with": None})
        # An unpainted picture goes out only when it is asked for, in this run.
        if look.strength < LEAST_REMEMBERED_STRENGTH and "strength" not in given:
            log.warning("the strength is back at 1; last time it was %g", look.strength)
            look = look.model_copy(update={"strength": 1.0})
        self.present = self._changed(look, {"split": 0} | given)

    @property
    def presets(self) -> dict[str, Look]:
        return self._kept.presets

    def _changed(self, look: Look, changes: dict[str, Any]) -> tuple[Look, Settings]:
        try:
            look = Look.model_validate(look.model_dump() | changes)
        except ValidationError as error:
            first = error.errors()[0]
            raise UsageError(f"{first['loc'][0]}: {first['msg'].lower()}") from error
        pair = [self.menu.get(name or "") for name in (look.style, look.blend_with)]
        networks = {style and style.network.weights_digest for style in pair}
        if len(networks) > 1 and "blend_with" not in changes:  # the new style cannot join the blend
            look = look.model_copy(update={"blend_with": None})
        return look, look.settings(self.menu)

    def change(self, changes: dict[str, Any]) -> None:
        with self._lock:
            self.present = self._changed(self.present[0], changes)
            self._keep(lambda _: {"look": self.present[0]})

    def save_preset(self, name: str) -> None:
        def added(kept: _Remembered) -> dict[str, object]:
            presets = kept.presets | {name: self.present[0]}
            if not name.strip() or len(name) > MAX_PRESET_NAME or len(presets) > MAX_PRESETS:
                limits = f"{MAX_PRESETS} presets, with names of 1 to {MAX_PRESET_NAME} characters"
                raise UsageError(f"there can be {limits}")
            return {"presets": presets}

        with self._lock:
            self._keep(added)

    def delete_preset(self, name: str) -> None:
        with self._lock:
            self._keep(
                lambda kept: {"presets": {k: v for k, v in kept.presets.items() if k != name}}
            )

    def _keep(self, change: Callable[[_Remembered], dict[str, object]]) -> None:
        """Change the file as it is now, since another session may have written to it."""
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(self._path.with_suffix(".lock"), timeout=LOCK_SECONDS):
                kept = _recall(self._path) or self._kept
                kept = kept.model_copy(update=change(kept))
                write_whole(self._path, kept.model_dump_json(indent=2).encode())
        except OSError as error:
            log.warning("cannot remember the settings in %s: %s", self._path, cause_of(error))
            kept = self._kept.model_copy(update=change(self._kept))
        self._kept = kept
