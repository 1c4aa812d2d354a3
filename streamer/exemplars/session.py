"""A session for a video with keys: the artist's own strokes, over what a network paints."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any

import cv2
import numpy as np

from engines.arrays import Arrays, Planes
from engines.colour import YuvCoding
from engines.layout import Pixels
from engines.styles.catalogue import blend
from engines.styles.file import Style
from engines.temporal.propagation import Carrier
from streamer.exemplars.keys import Key
from streamer.exemplars.tracks import Link, Tracks
from streamer.media.frames import Frame, from_rgb
from streamer.session import Analysis, Session
from streamer.settings import Settings

KEYED = "keyed"  # in a snapshot: whether its frame was in a shot with a key
LEAST_SHARE = 1e-3  # so that a far exemplar still shows what the near one has lost


@dataclass(frozen=True)
class KeyedAnalysis(Analysis):
    """With the frame's exemplars, if its shot has any."""

    links: list[Link]


def _mixed(old: Planes, new: Planes, shares: Iterable[np.ndarray]) -> list[np.ndarray]:
    """`shares` are the new planes', at any size."""
    mixed = []
    for under, over, share in zip(old, new, shares, strict=True):
        share = cv2.resize(share, under.shape[::-1])
        mixed.append(cv2.blendLinear(over, under, share, 1 - share))
    return mixed


class KeyedSession:
    """As a `Session`. Shots with no key go to an ordinary one."""

    def __init__(
        self,
        settings: Settings,
        frame: tuple[int, int, Pixels],
        coding: YuvCoding,
        *,
        tracks: Tracks,
        styles: Mapping[Key, Style],
    ) -> None:
        self._settings, self._frame, self._coding = settings, frame, coding
        self._tracks, self._styles, self._carriers = tracks, styles, dict[Key, Carrier]()
        self._keyed = Session(replace(settings, style=next(iter(styles.values()))), frame, coding)
        self.engine = self._keyed.engine
        self._analysing = self._stylizing = self._keyed

    @cached_property
    def _plain(self) -> Session:
        return Session(self._settings, self._frame, self._coding)

    def analyse(self, planes: Planes, seconds: float = 0, settle: float = 0) -> KeyedAnalysis:
        links = self._tracks.links(seconds)
        if (session := self._keyed if links else self._plain) is not self._analysing:
            session.restart()
        self._analysing = session
        return KeyedAnalysis(**vars(session.analyse(planes, seconds, settle)), links=links)

    def _carried(self, link: Link, source: Planes) -> list[np.ndarray]:
        if (key := link.exemplar.key) not in self._carriers:
            planes = from_rgb(link.exemplar.painted, self._coding, list(source))
            self._carriers = dict(list(self._carriers.items())[-1:]) | {key: Carrier(planes)}
        return self._carriers[key](link.way.offsets)

    def _overpainted(self, stylized: Planes, analysis: KeyedAnalysis) -> list[np.ndarray]:
        (first, *others), source = analysis.links, analysis.source
        planes, shown = self._carried(first, source), first.way.confidence
        for link in others:
            ours, theirs = ((x.share + LEAST_SHARE) * x.way.confidence for x in (first, link))
            share = theirs / (ours + theirs + 1e-9)
            planes = _mixed(planes, self._carried(link, source), [share] * 3)
            shown = 1 - (1 - shown) * (1 - link.way.confidence)
        luma, chroma = self._settings.controls.strengths
        if (luma, chroma) != (1, 1):
            planes = _mixed(
                source, planes, (np.full((1, 1), x, "f") for x in (luma, chroma, chroma))
            )
        return _mixed(stylized, planes, [shown] * 3)

    def _with_exemplars(self, analysed: Iterable[tuple[Frame, KeyedAnalysis]]) -> Iterator[Frame]:
        session, waiting = self._keyed, deque[KeyedAnalysis]()

        def restyled() -> Iterator[tuple[Frame, Analysis]]:
            for frame, analysis in analysed:
                styles = [self._styles[link.exemplar.key] for link in analysis.links]
                shares = [link.share for link in analysis.links]
                style = blend(styles, shares) if styles[1:] else styles[0]
                session.settings = replace(session.settings, style=style)
                waiting.append(analysis)
                yield frame, analysis

        for frame in session.stylize_all(restyled()):
            yield replace(frame, planes=self._overpainted(frame.planes, waiting.popleft()))

    def stylize_all(self, analysed: Iterable[tuple[Frame, Any]]) -> Iterator[Frame]:
        for keyed, run in groupby(analysed, lambda pair: bool(pair[1].links)):
            self._stylizing = self._keyed if keyed else self._plain
            yield from (self._with_exemplars if keyed else self._plain.stylize_all)(run)

    def snapshot(self) -> Arrays:
        return self._stylizing.snapshot() | {KEYED: np.array(self._stylizing is self._keyed)}

    def restore(self, snapshot: Arrays) -> None:
        self._analysing = self._stylizing = self._keyed if snapshot[KEYED] else self._plain
        self._stylizing.restore(snapshot)
