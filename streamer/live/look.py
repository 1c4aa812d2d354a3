"""The settings that can change while live, and the file that remembers them and the presets."""

import logging
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from filelock import FileLock
from platformdirs import user_config_path
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from engines.errors import StreamerError, UsageError
from engines.files import write_whole
from engines.layout import BOLDEST_BRUSH, FINEST_BRUSH
from engines.step.controls import DEFAULT_SMOOTHING, Controls
from engines.styles.catalogue import DEFAULT_STYLE, blend
from streamer.failures import explained
from streamer.live.menu import Menu
from streamer.regions import EVERYTHING, Region
from streamer.settings import ControlOptions, Settings

log = logging.getLogger(__name__)

MAX_PRESETS, MAX_PRESET_NAME = 100, 60
LEAST_REMEMBERED_STRENGTH = 0.5  # with less, the picture is more camera than paint
LOCK_SECONDS = 5
STYLE_FIELDS = "style", "blend_with", "background_style"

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
    person_strength: Share = 1.0  # times `strength`; it needs one style, on the person at least
    brush: Annotated[float, Field(ge=FINEST_BRUSH, le=BOLDEST_BRUSH)] | None = None  # or 1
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
        for name in (*names, self.background_style):
            if name is not None and name not in menu:
                raise UsageError(f"unknown style {name!r}: choose {', '.join(menu)}")
        styles = [menu[name] for name in names]
        style = blend(styles, [1 - self.blend, self.blend]) if styles[1:] else styles[0]
        region = menu.regions.get(self.only or "")
        background = menu.get(self.background_style or "") if region else None
        person = 1.0 if background else self.person_strength
        if region is None and person < 1:
            region = Region(EVERYTHING)
        return Settings(
            style, self.controls, region=region, background=background, person_strength=person
        )

    def with_style_renamed(self, name: str, new: str | None) -> "Look":
        """With None, the style is gone."""
        changes = {key: new for key in STYLE_FIELDS if getattr(self, key) == name}
        if changes.get("style", "") is None:
            changes |= {"style": DEFAULT_STYLE, "blend_with": None}
        if changes.get("background_style", "") is None:  # or the room would show
            changes["only"] = None
        return self.model_copy(update=changes)


class _Remembered(BaseModel):
    look: Look = Look()
    presets: dict[str, Look] = {}
    source: Literal["camera", "page", "demo"] = "camera"
    virtual_camera: bool = False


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


class Undo(NamedTuple):
    """The last thing that was lost, in words for the page, and what brings it back."""

    what: str
    restore: Callable[[], None]


class Looks:
    """The present look, the presets, and all else to remember. Any thread may change them."""

    def __init__(self, menu: Menu, path: Path, given: dict[str, Any]) -> None:
        """`given` has the options of this run."""
        self.menu, self._path, self._lock = menu, path, threading.RLock()
        self.kept = _recall(path) or _Remembered()
        self.undo: Undo | None = None
        self.offered: dict[str, Any] = {}  # how the last session left some of the picture unpainted
        look = self._recalled()
        # An unpainted picture goes out only when it is asked for, in this run.
        if look.strength < LEAST_REMEMBERED_STRENGTH and "strength" not in given:
            log.warning("the strength is back at 1; last time it was %g", look.strength)
            look = look.model_copy(update={"strength": 1.0})
        bare: dict[str, Any] = {}
        if look.only and not look.background_style:
            bare["only"] = look.only
        if look.person_strength < LEAST_REMEMBERED_STRENGTH:
            bare["person_strength"] = look.person_strength
        if "only" not in given:
            self.offered = bare
        usual = {key: getattr(Look(), key) for key in (*bare, "split")}
        self.present = self._changed(look, usual | given)
        self._recalled_styles = [getattr(look, key) for key in STYLE_FIELDS if key not in given]

    def forget_recalled_styles(self) -> bool:
        """Stop using those that only the last session asked for. Whether there were any."""
        before = look = self.present[0]
        for name in filter(None, self._recalled_styles):
            look = look.with_style_renamed(name, None)
        self.present = self._changed(look, {})
        return look != before

    def _recalled(self) -> Look:
        """The last look, without what this session lacks, such as an earlier run's style file."""
        look = self.kept.look
        for name in filter(None, [getattr(look, key) for key in STYLE_FIELDS]):
            try:
                self.menu[name]
            except (KeyError, StreamerError, OSError):
                look = look.with_style_renamed(name, None)
        known = look.only in self.menu.regions
        return look if known else look.model_copy(update={"only": None, "background_style": None})

    @property
    def presets(self) -> dict[str, Look]:
        return self.kept.presets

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
            if changes.keys() & {"only", "person_strength"}:
                self.offered = {}
            self.remember(look=self.present[0])

    def remember(self, **values: object) -> None:
        """For the next session. This one goes on even if the file cannot be written."""
        with self._lock:
            try:
                self._keep(lambda _: values)
            except StreamerError as error:
                log.warning("%s", error)
                self.kept = self.kept.model_copy(update=values)

    def set_preset(self, name: str, look: Look | None) -> None:
        """With None, forget it. If that loses an earlier one, it can be undone."""
        lost: list[Look] = []

        def changed(kept: _Remembered) -> dict[str, object]:
            presets = dict(kept.presets)
            if (old := presets.get(name)) and old != look:
                lost.append(old)
            if look is None:
                presets.pop(name, None)
            elif (
                name.strip()
                and len(name) <= MAX_PRESET_NAME
                and len({*presets, name}) <= MAX_PRESETS
            ):
                presets[name] = look
            else:
                limits = f"{MAX_PRESETS} presets, with names of 1 to {MAX_PRESET_NAME} characters"
                raise UsageError(f"there can be {limits}")
            return {"presets": presets}

        with self._lock:
            self._keep(changed)
            for old in lost:
                what = f"{'replaced' if look else 'deleted'} the preset “{name}”"
                self.undo = Undo(what, partial(self.set_preset, name, old))

    def use_preset(self, name: str) -> None:
        if name not in self.presets:
            raise UsageError(f"unknown preset {name!r}: choose {', '.join(self.presets) or 'none'}")
        self.change(self.presets[name].model_dump())

    def step_style(self, by: int) -> None:
        """So many places along the menu, and round again."""
        with self._lock:
            names = list(self.menu)
            self.change({"style": names[(names.index(self.present[0].style) + by) % len(names)]})

    def rename_style(self, name: str, new: str) -> None:
        """One of the user's own, in the look and the presets too."""

        def renamed(kept: _Remembered) -> dict[str, object]:
            return {
                "presets": {k: v.with_style_renamed(name, new) for k, v in kept.presets.items()}
            }

        with self._lock:
            self.menu.rename(name, new)
            self.change(self.present[0].with_style_renamed(name, new).model_dump())
            self._keep(renamed)

    def remove_style(self, name: str) -> None:
        """Presets keep its name, so that they work again if it is put back."""
        with self._lock:
            self.undo = Undo(f"removed the style “{name}”", self.menu.remove(name))
            self.change(self.present[0].with_style_renamed(name, None).model_dump())

    def take_back(self) -> None:
        with self._lock:
            if self.undo is None:
                raise UsageError("there is nothing to undo")
            self.undo.restore()
            self.undo = None

    def _keep(self, change: Callable[[_Remembered], dict[str, object]]) -> None:
        """Change the file as it is now, since another session may have written to it."""
        with explained(f"cannot remember the settings in {self._path}"):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(self._path.with_suffix(".lock"), timeout=LOCK_SECONDS):
                kept = _recall(self._path) or self.kept
                kept = kept.model_copy(update=change(kept))
                write_whole(self._path, kept.model_dump_json(indent=2).encode())
        self.kept = kept
