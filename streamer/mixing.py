"""Several settings in one stream: a blend across networks, or cues that change them over time."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from engines.arrays import Arrays, Planes
from engines.colour import YuvCoding
from engines.layout import Pixels
from engines.styles.catalogue import find_mix
from engines.styles.file import Style
from streamer.mattes import AlphaSession, everywhere
from streamer.media.frames import Frame
from streamer.session import Analysis, Session
from streamer.settings import Settings, make_settings
from streamer.times import ROUNDING_SECONDS

type Mix = tuple[tuple[Settings, float], ...]  # with shares that sum to 1

SECONDS = "seconds"  # in a snapshot: the time of its frame


def make_mix(style: str | Path | Style, options: Mapping[str, Any]) -> Mix:
    """As `make_settings`, for a style that may be a blend across networks."""
    styles = [(style, 1.0)] if isinstance(style, Style) else find_mix(style)
    settings = make_settings(styles[0][0], options)
    return tuple((replace(settings, style=own), share) for own, share in styles)


@dataclass(frozen=True)
class Cue:
    """What holds from a time in the source. With `ramp`, it is reached gradually from the last."""

    seconds: float
    mix: Mix
    ramp: bool = False


def as_cues(mix: Mix) -> tuple[Cue, ...]:
    """What holds the mix throughout. Plain settings need none."""
    return (Cue(0, mix),) if len(mix) > 1 else ()


def styles_of(settings: Settings, cues: Sequence[Cue]) -> list[Style]:
    """All that a session with these cues paints with."""
    used = settings, *(part for cue in cues for part, _ in cue.mix)
    return [style for part in used for style in part.styles]


def _merged(parts: Sequence[tuple[Settings, float]]) -> tuple[Settings, float]:
    """Settings of one session, as one: their vectors and their strengths are averaged."""
    (first, _), shares = parts[0], [share for _, share in parts]
    style = first.style
    if any(settings.style is not style for settings, _ in parts):
        vector = np.average([settings.style.vector for settings, _ in parts], 0, shares)
        style = replace(style, vector=vector.astype(np.float32))
    strength = float(np.average([s.controls.strength for s, _ in parts], 0, shares).clip(0, 1))
    controls = replace(first.controls, strength=strength)
    return replace(first, style=style, controls=controls), sum(shares)


def mix_at(cues: Sequence[Cue], seconds: float) -> Mix:
    """One part for each session that is needed then. The cues are in order, and the first at 0."""
    place = max(bisect_right(cues, seconds + ROUNDING_SECONDS, key=lambda cue: cue.seconds), 1)
    cue, *later = cues[place - 1 : place + 1]
    parts = list(cue.mix)
    if later and (aim := later[0]).ramp:
        way = max((seconds - cue.seconds) / (aim.seconds - cue.seconds), 0)
        parts = [(s, (1 - way) * x) for s, x in cue.mix] + [(s, way * x) for s, x in aim.mix]
    groups = defaultdict[object, list[tuple[Settings, float]]](list)
    for settings, share in parts:
        if share > 0:
            groups[settings.session_key].append((settings, share))
    return tuple(map(_merged, groups.values()))


@dataclass(frozen=True)
class MixedAnalysis:
    """A frame, made ready for each session that paints it."""

    seconds: float
    parts: list[tuple[Settings, float, Analysis]]


def _cross_faded(planes: Sequence[np.ndarray], shares: Sequence[float]) -> np.ndarray:
    mean = sum(plane * np.float32(share) for plane, share in zip(planes, shares, strict=True))
    return np.asarray(np.rint(mean) if planes[0].dtype == np.uint8 else mean, planes[0].dtype)


class MixedSession:
    """As a `Session`. It has one for each network and region, and cross-fades their pictures."""

    def __init__(
        self,
        settings: Settings,
        frame: tuple[int, int, Pixels],
        coding: YuvCoding,
        *,
        cues: Sequence[Cue],
    ) -> None:
        """`settings` gives the engine config and the smoothing for all the cues."""
        self._cues, self.size, self._seconds = cues, frame[:2], 0.0
        wanted = {own.session_key: own for cue in cues for own, _ in cue.mix}
        self._smoothing = settings.controls.smoothing
        self._sessions = {
            key: Session(replace(self._smoothed(own), config=settings.config), frame, coding)
            for key, own in wanted.items()
        }
        self.engine, self._running = next(iter(self._sessions.values())).engine, set[object]()

    def _smoothed(self, settings: Settings) -> Settings:
        return replace(settings, controls=replace(settings.controls, smoothing=self._smoothing))

    def restart(self) -> None:
        self._running = set()

    def analyse(self, planes: Planes, seconds: float = 0, settle: float = 0) -> MixedAnalysis:
        parts = []
        for settings, share in mix_at(self._cues, seconds):
            session = self._sessions[settings.session_key]
            if settings.session_key not in self._running:  # its past is of another time
                session.restart()
            parts.append((settings, share, session.analyse(planes, seconds, settle)))
        self._running = {settings.session_key for settings, _, _ in parts}
        return MixedAnalysis(seconds, parts)

    def _session(self, settings: Settings) -> Session:
        session = self._sessions[settings.session_key]
        session.settings = self._smoothed(settings)
        return session

    def stylize(self, analysis: MixedAnalysis) -> list[np.ndarray]:
        self._seconds = analysis.seconds
        pictures = [self._session(settings).stylize(own) for settings, _, own in analysis.parts]
        if len(pictures) == 1:
            return pictures[0]
        shares = [share for _, share, _ in analysis.parts]
        return [_cross_faded(planes, shares) for planes in zip(*pictures, strict=True)]

    def stylize_each(self, analyses: Iterable[MixedAnalysis]) -> Iterator[list[np.ndarray]]:
        return map(self.stylize, analyses)

    def stylize_all(self, analysed: Iterable[tuple[Frame, MixedAnalysis]]) -> Iterator[Frame]:
        return (replace(frame, planes=self.stylize(analysis)) for frame, analysis in analysed)

    def close(self) -> None:
        for session in self._sessions.values():
            session.close()

    def snapshot(self) -> Arrays:
        """The state of the sessions that painted the last frame, each under its number."""
        return {SECONDS: np.array(self._seconds)} | {
            f"{number} {name}": array
            for number, (settings, _) in enumerate(mix_at(self._cues, self._seconds))
            for name, array in self._sessions[settings.session_key].snapshot().items()
        }

    def restore(self, snapshot: Arrays) -> None:
        mix = mix_at(self._cues, float(snapshot[SECONDS]))
        for number, (settings, _) in enumerate(mix):
            own = {k.split()[1]: v for k, v in snapshot.items() if k.startswith(f"{number} ")}
            self._session(settings).restore(own)
        self._running = {settings.session_key for settings, _ in mix}


def open_session(
    settings: Settings, frame: tuple[int, int, Pixels], coding: YuvCoding, *, cues: Sequence[Cue]
) -> Any:
    """A `Session`, or what stands for one where there are cues or an alpha."""
    if settings.as_alpha:
        cues = [replace(c, mix=tuple((everywhere(s), x) for s, x in c.mix)) for c in cues]
        painter = open_session(everywhere(settings), frame, coding, cues=cues)
        return AlphaSession(painter, settings, frame, coding)
    return (
        MixedSession(settings, frame, coding, cues=cues)
        if cues
        else Session(settings, frame, coding)
    )


def start_rgb_session(settings: Settings, width: int, height: int, cues: Sequence[Cue] = ()) -> Any:
    """As `open_session`, for [H, W, 3] bytes."""
    # Full range, so that the occlusion mask's thresholds mean levels of RGB.
    return open_session(settings, (width, height, "rgb"), YuvCoding(full_range=True), cues=cues)
