"""For each frame of a keyed shot: the exemplars on either side, and the way back to each."""

from bisect import bisect_right
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from engines.layout import Layout
from engines.temporal.propagation import Correspondence, Follower
from streamer.exemplars.keys import Key
from streamer.exemplars.survey import Exemplar, Opener, Shot, survey
from streamer.storage.scratch import Spool

EARLIER, LATER = range(2)  # the side of a frame that an exemplar is on
STEPS_TO_A_PIXEL, STEPS_OF_CONFIDENCE = 32, 1000  # so that both can be stored in 16 bits
UNITS = np.array([STEPS_TO_A_PIXEL, STEPS_TO_A_PIXEL, STEPS_OF_CONFIDENCE], np.float32)


@dataclass(frozen=True)
class Link:
    """From a frame to one exemplar."""

    exemplar: Exemplar
    share: float  # by their distances in time; a frame's shares add up to 1
    way: Correspondence


class Tracks:
    """It surveys the video at once. Its files go with the `stack`."""

    def __init__(
        self,
        opener: Opener,
        keys: Sequence[Key],
        span: tuple[float, float],
        layout: Layout,
        folder: Path,
        stack: ExitStack,
    ) -> None:
        """`span` is the seconds that are to be stylized, and `folder` a place for large files."""
        self._layout, shape = layout, (*layout.flow_size, 3)
        self._frames, *self._ways = (
            stack.enter_context(closing(Spool(folder, shape, kind))) for kind in ("B", "h", "h")
        )
        self._shots = survey(opener, keys, span, layout, self._frames)
        self.exemplars = [exemplar for shot in self._shots for exemplar in shot.exemplars]

    def follow(self) -> None:
        """Work out every frame's correspondences, before any `links` are asked for."""
        for shot in self._shots:
            numbers = [-1, *(exemplar.number for exemplar in shot.exemplars), len(shot.seconds)]
            for before, own, after in zip(numbers, numbers[1:], numbers[2:], strict=False):
                self._follow(range(shot.first + own, shot.first + after), self._ways[EARLIER])
                self._follow(range(shot.first + own, shot.first + before, -1), self._ways[LATER])

    def _follow(self, numbers: range, ways: Spool) -> None:
        follower = Follower(self._layout, self._frames[numbers[0]])
        for number in numbers:
            way = follower.now if number == numbers[0] else follower(self._frames[number])
            ways[number] = np.rint(np.dstack(way) * UNITS).clip(-(2**15), 2**15 - 1)

    def _link(self, shot: Shot, number: int, exemplar: Exemplar, share: float) -> Link:
        stored = self._ways[LATER if exemplar.number > number else EARLIER][shot.first + number]
        way = stored / UNITS
        return Link(exemplar, share, Correspondence(way[..., :2], way[..., 2].copy()))

    def links(self, seconds: float) -> list[Link]:
        """Of the frame that shows then. In a shot with no key there are none."""
        shot = next((s for s in self._shots if s.seconds[0] <= seconds < s.end), None)
        if shot is None:
            return []
        number = bisect_right(shot.seconds, seconds) - 1
        place = bisect_right(shot.exemplars, number, key=lambda exemplar: exemplar.number)
        first, *second = shot.exemplars[max(place - 1, 0) : place + 1]
        if not second or first.number == number:
            return [self._link(shot, number, first, 1)]
        along = (number - first.number) / (second[0].number - first.number)
        eased = along * along * (3 - 2 * along)  # two sets of strokes show at once only briefly
        pairs = (first, 1 - eased), (second[0], eased)
        return [self._link(shot, number, exemplar, share) for exemplar, share in pairs]
