"""Encoding frames into segments that each stand alone."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import av
from av.container import OutputContainer

from streamer.media.containers import ContainerKind, open_input, open_output
from streamer.media.encoders import file_encoder
from streamer.media.frames import Frame, VideoShape, to_picture

SEGMENT_FRAMES = 250  # x264's own keyframe interval, so segments cost no extra keyframes
NUT = ContainerKind("nut")  # it keeps any time base exactly
UNFINISHED = ".unfinished"


class SegmentWriter:
    """Each segment has an encoder of its own, and takes its name only when it is complete."""

    def __init__(self, folder: Path, shape: VideoShape, crf: int) -> None:
        self._folder, self._shape = folder, shape
        self._encoder = file_encoder(*shape.even_size, crf)
        self.paths: list[Path] = []
        self.frames = 0
        self._end_pts = 0
        self._open: OutputContainer | None = None

    @property
    def end_seconds(self) -> float:
        return float(self._end_pts * self._shape.time_base)

    @property
    def _draft(self) -> Path:
        return self._folder / f"{len(self.paths):06}{UNFINISHED}"

    def _start_segment(self) -> OutputContainer:
        container = open_output(self._draft, NUT)
        self._encoder.add_to(container, self._shape)
        return container

    def write(self, frame: Frame) -> None:
        self._open = self._open or self._start_segment()
        self._open.mux(self._open.streams.video[0].encode(to_picture(frame, self._shape)))
        self.frames, self._end_pts = self.frames + 1, frame.pts + frame.duration
        if self.frames % SEGMENT_FRAMES == 0:
            self.finish_segment()

    def finish_segment(self) -> None:
        if self._open is None:
            return
        container, self._open = self._open, None
        with container:
            container.mux(container.streams.video[0].encode(None))
        self.paths.append(self._draft.rename(self._draft.with_suffix(".nut")))

    def close(self) -> None:
        """Let go of a segment that will not be finished."""
        if self._open is not None:
            with suppress(OSError):  # a full disk fails here again
                self._open.close()

    def packets(self) -> Iterator[av.Packet]:
        """Every finished segment's packets, each lasting until the next."""
        held: av.Packet | None = None
        for path in self.paths:
            with open_input(path) as segment:
                for packet in segment.demux():
                    if packet.pts is None:
                        continue
                    packet.dts = packet.pts
                    if held is not None:
                        held.duration = packet.pts - (held.pts or 0)
                        yield held
                    held = packet
        if held is not None:
            held.duration = round(self.end_seconds / held.time_base) - (held.pts or 0)
            yield held
