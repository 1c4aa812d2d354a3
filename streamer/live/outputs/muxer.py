"""Encoding live pictures and sound, in step, into a stream or a file."""

from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction

import av
import numpy as np
from av.container import OutputContainer
from av.video.frame import PictureType

from streamer.live.frames import SAMPLE_RATE, Picture, Planes, Sound
from streamer.live.network.tls import tls_causes
from streamer.live.timing import Cadence
from streamer.media.frames import Frame, VideoShape
from streamer.media.writing.encoders import KEYFRAME_SECONDS, live_encoder
from streamer.media.writing.packing import to_picture

SOUND_BITRATE = 160_000
SOUND_SLACK_SECONDS = 0.04  # less is jitter, and mending it would only click
# How far the sound may fall behind the picture before silence stands in. Files store theirs in
# chunks, so it can come late; but the muxer holds the picture back for as long.
LATE_SOUND_SECONDS, NO_SOUND_SECONDS = 1.0, 0.05


@dataclass(frozen=True)
class Encoding:
    """How live video is to be encoded. The bitrate is in bits a second."""

    shape: VideoShape
    bitrate: int | None = None  # constant; None for constant quality
    threads: int = 0


@dataclass(frozen=True)
class Address:
    """Where a muxer writes. The URL may hold a key, so it is never shown."""

    url: str = field(repr=False)  # it may hold a stream key
    format: str
    options: dict[str, str] = field(default_factory=dict)


class _SoundTrack:
    """Unbroken sound: gaps become silence, and overlaps are cut."""

    def __init__(self, container: OutputContainer) -> None:
        self._container, self._position, self._heard_at = container, 0, -np.inf
        self.stream = container.add_stream("aac", SAMPLE_RATE, layout="stereo")
        self.stream.codec_context.bit_rate = SOUND_BITRATE
        self.stream.codec_context.options = {"aac_coder": "fast"}

    def _encode(self, samples: np.ndarray) -> None:
        if samples.size:
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples), "fltp", "stereo")
            frame.rate, frame.time_base = SAMPLE_RATE, Fraction(1, SAMPLE_RATE)
            frame.pts, self._position = self._position, self._position + frame.samples
            self._container.mux(self.stream.encode(frame))

    def _silence_until(self, position: int) -> None:
        while position > self._position:
            self._encode(np.zeros((2, min(position - self._position, SAMPLE_RATE)), np.float32))

    def add(self, samples: np.ndarray, seconds: float) -> None:
        position = round(seconds * SAMPLE_RATE)
        if abs(position - self._position) > SOUND_SLACK_SECONDS * SAMPLE_RATE:
            self._silence_until(position)
            samples = samples[:, self._position - position :]
        self._encode(samples)
        self._heard_at = seconds

    def keep_up(self, seconds: float) -> None:
        expected = seconds - self._heard_at < 2 * LATE_SOUND_SECONDS
        behind = LATE_SOUND_SECONDS if expected else NO_SOUND_SECONDS
        self._silence_until(round((seconds - behind) * SAMPLE_RATE))


class Muxer:
    """A `Writer` that encodes into one FFmpeg container."""

    def __init__(self, address: Address, encoding: Encoding) -> None:
        self._shape = shape = encoding.shape
        options = address.options | {"flush_packets": "1"}
        self._container = av.open(address.url, "w", address.format, container_options=options)
        encoder = live_encoder(shape, encoding.bitrate)
        self._video = encoder.add_to(self._container, shape, encoding.threads)
        self._sound, self._cadence = _SoundTrack(self._container), Cadence(shape.rate)
        self._last: Planes | None = None
        self._group = -1
        with tls_causes(address.url):
            self._container.start_encoding()

    def write(self, item: Picture | Sound) -> None:
        if isinstance(item, Picture):
            places = self._cadence.places(item.seconds)
            for place in places:
                repeated = self._last if place != places[-1] else None
                self._encode(repeated or item.planes, place)
            self._last = item.planes
        elif self._cadence.origin is not None:
            self._sound.add(item.samples, item.seconds - self._cadence.origin)

    def _encode(self, planes: Planes, place: int) -> None:
        picture, seconds = (
            to_picture(Frame(planes, place, 1), self._shape),
            place / self._shape.rate,
        )
        if seconds // KEYFRAME_SECONDS > self._group:  # by the clock, so that gaps delay none
            picture.pict_type, self._group = PictureType.I, seconds // KEYFRAME_SECONDS
        self._container.mux(self._video.encode(picture))
        self._sound.keep_up(float(seconds))

    def close(self) -> None:
        with self._container:
            self._container.mux(self._video.encode(None) + self._sound.stream.encode(None))

    def abandon(self) -> None:
        with suppress(av.FFmpegError, OSError):
            self._container.close()
