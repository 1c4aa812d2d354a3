"""Decoding a video file into frames, each with its timestamp."""

import logging
from collections.abc import Iterator
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Disposition

from engines.errors import StreamerError
from engines.layout import check_size
from streamer.media.clock import Clock
from streamer.media.frames import Frame, FrameConverter, VideoShape
from streamer.media.truncation import check_whole
from streamer.sizes import FrameSize

log = logging.getLogger(__name__)

USUAL_RATE = Fraction(25)  # FFmpeg's too, for streams that state none
MAX_LEAD_SECONDS = 1  # a later start is a broadcast clock, not a pause that someone meant
TEXT_CODECS = ("ansi", "bintext", "idf", "xbin")  # FFmpeg will "play" a text file


def find_film(container: InputContainer, path: Path | str) -> av.VideoStream:
    films = [
        stream
        for stream in container.streams.video
        if not stream.disposition & Disposition.attached_pic
    ]
    if not films or (films[0].codec_context and films[0].codec_context.name in TEXT_CODECS):
        raise StreamerError(f"{path} has no video in it")
    film = max(films, key=lambda stream: bool(stream.disposition & Disposition.default))
    if film.codec_context is None:
        raise StreamerError(f"{path} is in a video codec that FFmpeg cannot decode")
    return film


class VideoReader:
    """Reads the first frame at once, because only a frame tells its rotation and colours."""

    def __init__(
        self, container: InputContainer, path: Path, size: FrameSize | None = None
    ) -> None:
        self.path, self._container = path, container
        self._stream = stream = find_film(container, path)
        check_whole(container, path)
        if stream.codec_context.width:
            check_size(stream.codec_context.width, stream.codec_context.height)
        stream.thread_type = "AUTO"
        self._time_base = stream.time_base or 1 / USUAL_RATE
        self._damaged_frames = 0

        decoded = self._decode()
        if (first := next(decoded, None)) is None:
            raise StreamerError(f"{path} is damaged or cut short: no frame of it can be decoded")
        self._decoded, self._first_dts = chain([first], decoded), first.dts or 0
        self._convert = FrameConverter(first, size.fit if size else None)
        (width, height), aspect = self._convert.size, stream.sample_aspect_ratio or Fraction(1)
        if self._convert.transposed:
            aspect = 1 / aspect
        rate = stream.guessed_rate or USUAL_RATE
        self.shape = VideoShape(width, height, aspect, self._convert.colours, self._time_base, rate)

        start = Fraction(container.start_time or 0, av.time_base)
        origin = round(start / self._time_base) if abs(start) > MAX_LEAD_SECONDS else 0
        # The source's time at the output's zero. No frame may come before it.
        self.origin_seconds = min(origin, self._timestamp(first) or 0) * self._time_base

    @property
    def estimated_frames(self) -> int | None:
        seconds = (self._container.duration or 0) / av.time_base
        return self._stream.frames or round(seconds * self.shape.rate) or None

    def _timestamp(self, frame: av.VideoFrame) -> int | None:
        if self._container.format.name == "avi" and self._stream.codec_context.has_b_frames:
            # AVI stores only decoding times, which run late by the decoder's delay.
            return None if frame.dts is None else frame.dts - self._first_dts
        return frame.pts

    def _decode(self) -> Iterator[av.VideoFrame]:
        for packet in self._container.demux(self._stream):
            # An empty packet would end the decoder, so it is flushed below and not by these.
            if packet.size:
                yield from self._decode_packet(packet)
        yield from self._decode_packet(None)

    def _decode_packet(self, packet: av.Packet | None) -> list[av.VideoFrame]:
        try:
            frames = self._stream.decode(packet)
        except av.InvalidDataError:
            self._damaged_frames += 1
            return []
        self._damaged_frames += sum(frame.is_corrupt for frame in frames)
        return frames

    def __iter__(self) -> Iterator[Frame]:
        nominal = max(1, round(1 / (self.shape.rate * self._time_base)))
        clock = Clock(self._time_base, self.origin_seconds)
        for frame in self._decoded:
            duration = frame.duration if frame.duration > 0 else nominal
            yield Frame(
                self._convert(frame), clock.place(self._timestamp(frame), duration), duration
            )
        if self._damaged_frames:
            log.warning("damaged frames in %s: %d", self.path, self._damaged_frames)
