"""Decoding a video file into frames, each with its timestamp."""

import logging
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import cast

import av
from av.container import InputContainer
from av.stream import Disposition

from engines.errors import StreamerError
from engines.layout import check_size
from streamer.media.clock import Clock, exact
from streamer.media.frames import (
    Frame,
    FrameConverter,
    Stretch,
    VideoShape,
    bits_of,
    has_alpha,
    orientation_of,
)
from streamer.media.reading.deinterlacing import Timed, deinterlaced
from streamer.media.reading.display import Display, immersive_flags
from streamer.media.reading.retiming import (
    ANIMATION_FORMATS,
    SEEKABLE_FORMATS,
    Retimer,
    shown_delay,
)
from streamer.media.reading.truncation import check_whole
from streamer.media.timecode import timecode_of
from streamer.sizes import FrameSize

log = logging.getLogger(__name__)

USUAL_RATE = Fraction(25)  # FFmpeg's too, for streams that state none
MAX_LEAD_SECONDS = 1  # a later start is a broadcast clock, not a pause that someone meant
TEXT_CODECS = ("ansi", "bintext", "idf", "xbin")  # FFmpeg will "play" a text file
WORTH_SEEKING_SECONDS = 2
ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}  # FFmpeg's own ignore the alpha


def find_video(container: InputContainer, path: Path | str) -> av.VideoStream:
    """The file's video stream. Cover art and text do not count."""
    films = [
        stream
        for stream in container.streams.video
        if not stream.disposition & Disposition.attached_pic
    ]
    if not films or (films[0].codec_context and films[0].codec_context.name in TEXT_CODECS):
        raise StreamerError(f"{path} has no video in it")
    video = max(films, key=lambda stream: bool(stream.disposition & Disposition.default))
    if video.codec_context is None:
        raise StreamerError(f"{path} is in a video codec that FFmpeg cannot decode")
    return video


def _decoder_for(stream: av.VideoStream) -> av.VideoCodecContext:
    decoder = stream.codec_context
    tags = {key.lower(): value for key, value in stream.metadata.items()}
    if tags.get("alpha_mode") == "1" and decoder.name in ALPHA_DECODERS:
        decoder = cast(
            av.VideoCodecContext, av.CodecContext.create(ALPHA_DECODERS[decoder.name], "r")
        )
    decoder.thread_type = "AUTO"
    return decoder


class VideoSource(ABC):
    """Timed frames. The first is read at once, as only a frame tells its turn and colours."""

    files: list[Path]
    estimated_frames: int | None = None
    seconds: float | None = None
    numbers: Sequence[int] = ()  # of numbered frames
    immersive_flags: Sequence[str] = ()
    seekable = has_sound = False
    was_transparent = False  # in a frame that has been read
    damaged_frames = 0
    timecode = ""  # of its first frame

    def _begin(
        self,
        first: av.VideoFrame,
        time_base: Fraction,
        rate: Fraction,
        size: FrameSize | None,
        deep: bool,
        aspect: Fraction = Fraction(1),
        *,
        alpha: bool = False,
        square: bool = False,
        bits: int | None = None,
    ) -> None:
        """`alpha` says that later frames may have one. `square` resamples to square pixels.

        `bits` is the source's depth, if the frame's is not.
        """
        check_size(first.width, first.height)
        alpha = alpha or has_alpha(first)
        aspect = 1 / aspect if orientation_of(first).transposed else aspect
        stretch, aspect = (aspect, Fraction(1)) if square else (Fraction(1), aspect)
        if stretch != 1:
            log.warning("made the pixels square, as the output cannot state their shape")

        def resize(width: int, height: int) -> tuple[int, int]:
            width, height = size.fit(width, height) if size else (width, height)
            return max(round(width * stretch), 1), height

        self._convert = convert = FrameConverter(first, resize, deep=deep, alpha=alpha)
        self.shape = VideoShape(
            *convert.size,
            aspect,
            convert.colours,
            time_base,
            rate,
            alpha,
            deep,
            bits or bits_of(first),
        )

    def promise_alpha(self) -> None:
        """For frames that will be given one on their way to the encoder."""
        self.shape = replace(self.shape, alpha=True)

    @abstractmethod
    def _timed(self, since: float) -> Iterator[Timed]:
        """From no later than the frame that shows at `since`."""

    def read(self, since: float = -math.inf) -> Iterator[Frame]:
        """From the frame that shows at `since`, in ticks. Each lasts until the next."""
        frames = deinterlaced(self._timed(since))
        held = next(frames, None)
        while held:
            (frame, pts, duration), held = held, next(frames, None)
            if (end := held[1] if held else pts + duration) > since:
                planes = self._convert(frame)
                self.was_transparent |= any(alpha.min() < 254.5 for alpha in planes[3:])
                yield Frame(planes[:3], pts, end - pts, *planes[3:])

    def __iter__(self) -> Iterator[Frame]:
        return self.read()


class VideoReader(VideoSource):
    """It can be read from its start only once."""

    def __init__(
        self,
        container: InputContainer,
        path: Path,
        size: FrameSize | None = None,
        deep: bool = False,
        square: bool = False,
    ) -> None:
        self.files, self._container = [path], container
        self._stream = stream = find_video(container, path)
        self._check_whole()
        if stream.codec_context.width:
            check_size(stream.codec_context.width, stream.codec_context.height)
        self._decoder, self.stream_index = _decoder_for(stream), stream.index
        self._time_base = exact(stream.time_base) or 1 / USUAL_RATE
        self._retimer, self._display = Retimer(container, stream), Display(stream)
        self._stored_aspect: Fraction | None = None

        decoded = self._decode()
        if (first := next(decoded, None)) is None:
            raise StreamerError(f"{path} is damaged or cut short: no frame of it can be decoded")
        self._decoded, self._first_dts = chain([first], decoded), first.dts or 0
        rate = exact(stream.guessed_rate) or USUAL_RATE
        aspect = exact(stream.sample_aspect_ratio) or Fraction(1)
        if container.format.name in ANIMATION_FORMATS:
            rate = 1 / shown_delay(1 / rate)
        shown = self._display.cropped(first)
        self._begin(shown, self._time_base, rate, size, deep, aspect, square=square)
        self.immersive_flags = immersive_flags(first)

        start = Fraction(container.start_time or 0, av.time_base)
        origin = round(start / self._time_base) if abs(start) > MAX_LEAD_SECONDS else 0
        # The source's time at the output's zero. No frame may come before it.
        self.origin_seconds = min(origin, self._timestamp(first) or 0) * self._time_base
        length = (container.duration or 0) / av.time_base
        self.seconds = length + max(float(start - self.origin_seconds), 0) if length else None
        self.estimated_frames = stream.frames or round(length * rate) or None
        self.seekable = container.format.name.startswith(SEEKABLE_FORMATS)
        self.timecode = timecode_of(container)
        self.has_sound = bool(container.streams.audio)
        self.has_other_tracks = len(container.streams) > 1

    @property
    def broken_sound(self) -> set[int]:
        """The sound tracks that have gaps, as far as the file has been read."""
        return self._retimer.broken_sound

    def _check_whole(self) -> None:
        check_whole(self._container, self.files[0])

    def _packets(self) -> Iterator[av.Packet]:
        return self._retimer.packets(self._stream)

    def _timestamp(self, frame: av.VideoFrame) -> int | None:
        if self._container.format.name == "avi" and self._stream.codec_context.has_b_frames:
            # AVI stores only decoding times, which run late by the decoder's delay.
            return None if frame.dts is None else frame.dts - self._first_dts
        return frame.pts

    def _decode(self) -> Iterator[av.VideoFrame]:
        for packet in self._packets():
            # An empty packet would end the decoder, so it is flushed below and not by these.
            if packet.size:
                yield from self._decode_packet(packet)
        yield from self._decode_packet(None)

    def _decode_packet(self, packet: av.Packet | None) -> list[av.VideoFrame]:
        try:
            frames = self._decoder.decode(packet)
        except av.MemoryError:
            raise
        except av.FFmpegError:  # decoders have many names for damage
            self.damaged_frames += 1
            return []
        self.damaged_frames += sum(frame.is_corrupt for frame in frames)
        if frames and (aspect := exact(self._decoder.sample_aspect_ratio)):
            self._stored_aspect = self._stored_aspect or aspect
            if aspect != self._stored_aspect:  # as when a broadcast goes from 4:3 to 16:9
                for frame in frames:
                    frame.opaque = Stretch(aspect / self._stored_aspect)
        return frames

    def _decoded_from(self, since: float) -> Iterator[av.VideoFrame]:
        """A seek can land late, among frames that lean on earlier ones. Then it goes back."""
        origin = round(self.origin_seconds / self._time_base)
        wanted, back = origin + math.floor(since), 0
        while True:
            self._container.seek(max(wanted - back, origin), stream=self._stream)
            self._decoder.flush_buffers()
            first = next(decoded := self._decode(), None)
            if (first and first.pts is not None and first.pts <= wanted) or wanted - back <= origin:
                self.damaged_frames = 0
                return chain([first] if first else [], decoded)
            back = max(2 * back, math.ceil(1 / self._time_base))

    def _timed(self, since: float) -> Iterator[Timed]:
        nominal = max(1, round(1 / (self.shape.rate * self._time_base)))
        clock = Clock(self._time_base, self.origin_seconds)
        far = self.seekable and since * self._time_base > WORTH_SEEKING_SECONDS
        for frame in self._decoded_from(since) if far else self._decoded:
            duration = frame.duration if frame.duration > 0 else nominal
            pts = clock.place(self._timestamp(frame), duration)
            yield self._display.cropped(frame), pts, duration
