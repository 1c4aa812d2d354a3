"""The first pass over a video: finding each key's frame, and the shot that it is in."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from engines.arrays import Planes, resized
from engines.errors import UsageError
from engines.layout import FAST, Layout
from engines.pictures.matching import UNRELATED, fitted, outline_of, outline_size
from engines.temporal.dis import DisEstimator
from streamer.exemplars.keys import Key
from streamer.media.frames import Frame, to_rgb
from streamer.media.reading.reader import VideoSource
from streamer.storage.scratch import Spool
from streamer.times import ROUNDING_SECONDS

CLEARLY_WORSE = 0.75  # of the best frame's match: the key was painted over that one instead

Opener = Callable[[], AbstractContextManager[VideoSource]]


@dataclass(frozen=True)
class Exemplar:
    """A key, with its frame. Both pictures are [H, W, 3] RGB at the frame's size."""

    key: Key
    number: int  # of the frame, in its shot
    photo: np.ndarray
    painted: np.ndarray
    match: float


@dataclass
class Shot:
    """The frames between two cuts."""

    first: int  # the number of its first frame in the survey's spool
    seconds: list[float] = field(default_factory=list)  # when each frame begins
    end: float = 0
    exemplars: list[Exemplar] = field(default_factory=list)


def _timed(video: VideoSource, since: float) -> Iterator[tuple[Frame, float, float]]:
    """Each frame, with its start and its end in seconds."""
    tick = video.shape.time_base
    for frame in video.read(since / float(tick) if since else -math.inf):
        yield frame, float(frame.pts * tick), float((frame.pts + frame.duration) * tick)


def _small(planes: Planes, layout: Layout) -> np.ndarray:
    return cv2.convertScaleAbs(cv2.merge([resized(plane, layout.flow_size) for plane in planes]))


def _best_frame(
    exemplar: Exemplar, lumas: Iterable[tuple[np.ndarray, float]]
) -> tuple[float, float]:
    """The best match among these frames, and its time."""
    grey = cv2.cvtColor(exemplar.painted, cv2.COLOR_RGB2GRAY)
    size = outline_size(grey)
    outline = outline_of(grey, size)
    matches = ((float(outline_of(luma, size) @ outline), seconds) for luma, seconds in lumas)
    return max(matches, key=lambda pair: pair[0])


def _check_match(exemplar: Exemplar, shot: Shot, spool: Spool, opener: Opener) -> None:
    """Only a key that seems to be wrong is looked for in the whole video."""
    own = ((spool[shot.first + n][..., 0], seconds) for n, seconds in enumerate(shot.seconds))
    if exemplar.match >= max(CLEARLY_WORSE * _best_frame(exemplar, own)[0], UNRELATED):
        return
    with opener() as video:
        everything = ((frame.planes[0], seconds) for frame, seconds, _ in _timed(video, 0))
        match, seconds = _best_frame(exemplar, everything)
    key = exemplar.key
    found = f"it matches the one at {seconds:.3f} s" if match >= UNRELATED else "nor any other"
    raise UsageError(f"{key.path} does not match the frame at {key.seconds:g} s: {found}")


def survey(
    opener: Opener, keys: Sequence[Key], span: tuple[float, float], layout: Layout, spool: Spool
) -> list[Shot]:
    """The shots that have a key, as far as they lie in the `span` of seconds or between keys.

    Their frames are left in `spool`, as [H, W, 3] YUV at the flow's size.
    """
    waiting, shots, flow = list(keys), [Shot(0)], DisEstimator(replace(layout, quality=FAST))
    last: np.ndarray | None = None
    with opener() as video:
        for frame, begin, end in _timed(video, min(span[0], keys[0].seconds)):
            small, shot = _small(frame.planes, layout), shots[-1]
            before, last = last, small[..., 0].copy()
            if before is not None and flow(before, last) is None:
                if not shot.exemplars:  # its frames are of no use, and are written over
                    shots.pop()
                shots.append(shot := Shot(shot.first + len(shot.seconds) * bool(shot.exemplars)))
            if not waiting and (begin >= span[1] or not shot.exemplars):
                break
            spool[shot.first + (number := len(shot.seconds))] = small
            shot.seconds.append(begin)
            shot.end = end
            while waiting and waiting[0].seconds + ROUNDING_SECONDS < end:
                key, photo = waiting.pop(0), to_rgb(frame.planes, video.shape.colours.coding)
                if shot.exemplars and (other := shot.exemplars[-1]).number == number:
                    raise UsageError(f"{other.key.path} and {key.path} are for the same frame")
                shot.exemplars.append(Exemplar(key, number, photo, *fitted(key.picture(), photo)))
    if waiting:
        key = waiting[0]
        raise UsageError(f"{key.path} is for {key.seconds:g} s, after the video's last frame")
    shots = [shot for shot in shots if shot.exemplars]
    for shot in shots:
        for exemplar in shot.exemplars:
            _check_match(exemplar, shot, spool, opener)
    return shots
