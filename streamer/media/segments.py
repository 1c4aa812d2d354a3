"""Encoding frames into segments that each stand alone, and that a later run can continue."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from io import BytesIO
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer

from engines.files import publish, write_whole
from streamer.media.containers import open_input, open_output
from streamer.media.encoders import Encoder
from streamer.media.frames import Frame, VideoShape
from streamer.media.packing import to_picture

SEGMENT_FRAMES = 250  # x264's own keyframe interval, so segments cost no extra keyframes
SEGMENT_SECONDS = 20  # of work, which is the most that a crash can cost


@dataclass(frozen=True)
class Bookmark:
    """Where a segment ended. Painting again from `repaint_pts`, with `grain`, leads back there."""

    frames: int
    first_pts: int
    last_pts: int
    end_pts: int
    repaint_pts: int
    grain: np.ndarray


class SegmentWriter:
    """Each segment has an encoder of its own, and counts only once its bookmark is on the disk."""

    def __init__(self, stem: Path, shape: VideoShape, encoder: Encoder, threads: int = 0) -> None:
        self._stem, self.shape, self.encoder, self._threads = stem, shape, encoder, threads
        self.bookmark: Callable[[], tuple[int, np.ndarray]] = lambda: (0, np.zeros(0))
        self.paths: list[Path] = []
        while self._path(".npz").exists() and self._path(".segment").exists():
            self.paths.append(self._path(".segment"))
        self.resumed = self.saved = self._read_bookmark() if self.paths else None
        self.frames = self.saved.frames if self.saved else 0
        self._first_pts = self.saved.first_pts if self.saved else None
        self._open: OutputContainer | None = None

    def _path(self, suffix: str) -> Path:
        return self._stem.with_name(f"{self._stem.name}-{len(self.paths):06}{suffix}")

    def _read_bookmark(self) -> Bookmark:
        with np.load(self.paths[-1].with_suffix(".npz")) as stored:
            return Bookmark(**{k: v if v.ndim else int(v) for k, v in stored.items()})  # type: ignore[arg-type]

    def _start_segment(self) -> OutputContainer:
        kind = self.encoder.segment_kind
        container = open_output(self._path(".unfinished"), kind)
        self.encoder.add_to(container, self.shape, self._threads)
        self._due, self._last_frame = (
            time.monotonic() + SEGMENT_SECONDS,
            self.frames + SEGMENT_FRAMES,
        )
        return container

    def write(self, frame: Frame) -> None:
        self._open = self._open or self._start_segment()
        picture = to_picture(frame, self.shape, self.encoder.pixel_format, self.encoder.even)
        self._open.mux(self._open.streams.video[0].encode(picture))
        self._first_pts = frame.pts if self._first_pts is None else self._first_pts
        self.frames, self._times = (
            self.frames + 1,
            (self._first_pts, frame.pts, frame.pts + frame.duration),
        )
        if self.frames == self._last_frame or time.monotonic() > self._due:
            self.finish_segment()

    def finish_segment(self) -> None:
        if self._open is None:
            return
        container, self._open = self._open, None
        with container:
            container.mux(container.streams.video[0].encode(None))
        publish(self._path(".unfinished"), self._path(".segment"))
        bookmark = Bookmark(self.frames, *self._times, *self.bookmark())
        np.savez(content := BytesIO(), **asdict(bookmark))
        write_whole(self._path(".npz"), content.getvalue())
        self.saved = bookmark
        self.paths.append(self._path(".segment"))

    def close(self) -> None:
        """Let go of a segment that will not be finished."""
        if self._open is not None:
            with suppress(OSError):  # a full disk fails here again
                self._open.close()
        self._path(".unfinished").unlink(missing_ok=True)


class Reel:
    """Finished segments, end to end."""

    def __init__(self, writers: Sequence[SegmentWriter], *, from_first_frame: bool) -> None:
        self.shape, self.encoder = writers[0].shape, writers[0].encoder
        self.paths = [path for writer in writers for path in writer.paths]
        marks = [writer.saved for writer in writers if writer.saved]
        first, end = marks[0].first_pts * from_first_frame, marks[-1].end_pts
        # Where the output's zero is among the segments' times, and how long it lasts.
        self.skipped_seconds, self.seconds = (
            x * self.shape.time_base for x in (first, end - first)
        )

    def packets(self) -> Iterator[av.Packet]:
        """Each lasting until the next."""
        held: av.Packet | None = None
        for path in self.paths:
            with open_input(path) as segment:
                for packet in segment.demux():
                    if packet.pts is None:
                        continue
                    packet.dts = packet.pts = packet.pts - round(
                        self.skipped_seconds / packet.time_base
                    )
                    if held is not None:
                        held.duration = packet.pts - (held.pts or 0)
                        yield held
                    held = packet
        if held is not None:
            held.duration = round(self.seconds / held.time_base) - (held.pts or 0)
            yield held
