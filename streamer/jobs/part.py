"""Painting one stretch of a video into segments, so that it joins its neighbours with no seam."""

import math
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from engines.step.bars import Bars
from streamer.jobs.pipeline import run_pipeline
from streamer.media.frames import Frame
from streamer.media.reading.reader import VideoSource
from streamer.media.writing.segments import SegmentWriter, State
from streamer.session import Analysis, Session
from streamer.storage.destination import Destination

# Before a join, the noise eases back to how it starts, and the next part paints this time again.
SETTLING_SECONDS = 1
REPAINTED_FRAMES = 40  # after a crash; a dozen of them may still be on their way to the encoder
HELD_FRAMES, HELD_SECONDS = 1.5, 0.05  # a frame that lasts longer is a pause, and a cut splits it


@dataclass(frozen=True)
class Span:
    """In ticks. A frame belongs to the span in which it begins."""

    begin: float = -math.inf
    end: float = math.inf


class Part:
    """`cut` is what the user asked for, and `span` this part's share of it."""

    def __init__(
        self,
        video: VideoSource,
        session: Session,
        segments: SegmentWriter,
        cut: Span,
        span: Span,
        check_input: Callable[[], None],
    ) -> None:
        self.video, self.session, self.segments = video, session, segments
        self._check_input = check_input
        self._cut, self._span, shape = cut, span, video.shape
        self._settling = SETTLING_SECONDS / float(shape.time_base)
        self._held = max(HELD_FRAMES / shape.rate, HELD_SECONDS) / float(shape.time_base)
        self._states = deque[State](maxlen=REPAINTED_FRAMES)
        self._last: State | None = None
        self.complete = self.ran_out = False  # the second, if the picture ends before the span
        segments.state = self._saved_state

    def _saved_state(self) -> State:
        """Painting again from this state's `pts` leads back to the end of the segment."""
        self._check_input()  # what was painted from another file must not be kept
        return self._states[0]

    def zero_pts(self) -> int:
        """Where a cut's time begins: with its first frame, unless the picture starts much later."""
        if not (saved := self.segments.saved) or self._cut.begin == -math.inf:
            return 0
        late = saved.first_pts > self._cut.begin + self._held
        return math.ceil(self._cut.begin) if late else saved.first_pts

    def _trimmed(self, frame: Frame) -> Frame:
        begin, end, cut = frame.pts, frame.pts + frame.duration, self._cut
        if begin < cut.begin < end - self._held:
            begin = math.ceil(cut.begin)
        if begin < cut.end < end - self._held:
            end = max(math.ceil(cut.end), begin + 1)
        return replace(frame, pts=begin, duration=end - begin)

    def _analysed(self, frame: Frame) -> Analysis:
        session, earlier = self.session, self.segments.resumed
        restored = earlier.state if earlier and not self._states else None
        if restored:
            session.bar_finder.bars = Bars(*restored["bars"].tolist())
        analysis = session.analyse(frame.planes, float(frame.pts * self.video.shape.time_base))
        motion = analysis.motion
        if restored:
            motion = session.analyser.restore(motion, restored["noise"], int(restored["age"]))
        elif (left := self._until_a_join(frame)) <= self._settling:
            motion = session.analyser.settle(motion, min(frame.duration / left, 1))
        # Painting can start again only at the end of a run, or the runs would fall differently.
        state = {"pts": frame.pts, "noise": motion.noise, "age": motion.age, "bars": analysis.bars}
        last, self._last = self._last, {name: np.asarray(value) for name, value in state.items()}
        self._states.append(self._states[-1] if motion.turn.reuses else last or self._last)
        return replace(analysis, motion=motion)

    def _until_a_join(self, frame: Frame) -> float:
        return (self._span.begin if frame.pts < self._span.begin else self._span.end) - frame.pts

    def _capture(self, stop: threading.Event) -> Iterator[tuple[Frame, Analysis]]:
        earlier = self.segments.resumed
        since = int(earlier.state["pts"]) if earlier else self._span.begin - self._settling
        for frame in map(self._trimmed, self.video.read(since)):
            if stop.is_set():
                return
            if frame.pts >= self._span.end:
                break
            yield frame, self._analysed(frame)
        else:
            self.ran_out = True
        self.complete = True

    def run(
        self, destination: Destination, stop: threading.Event, on_frame: Callable[[], None]
    ) -> None:
        """Once `stop` is set, the frames under way are still saved."""
        earlier = self.segments.resumed
        first = earlier.last_pts + 1 if earlier else self._span.begin

        def encode(frame: Frame) -> None:
            if frame.pts >= first:
                with destination.writing():
                    self.segments.write(frame)
                on_frame()

        with closing(self.segments):
            run_pipeline(self._capture(stop), self.session.paint_all, encode)
            with destination.writing():
                self.segments.finish_segment()
