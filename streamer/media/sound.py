"""Carrying the source's sound tracks into the output."""

import logging
from collections.abc import Iterator
from fractions import Fraction
from typing import Literal

import av
from av.container import OutputContainer

from streamer.media.clock import Clock
from streamer.media.containers import ContainerKind

log = logging.getLogger(__name__)

ENCODERS: dict[str, Literal["aac", "libopus"]] = {"aac": "aac", "opus": "libopus"}
BITS_PER_CHANNEL = 96_000


class CopiedSound:
    def __init__(self, track: av.AudioStream, output: OutputContainer) -> None:
        self.stream = output.add_stream_from_template(track)

    def carry(self, packet: av.Packet) -> Iterator[av.Packet]:
        packet.stream = self.stream
        yield packet

    def finish(self) -> list[av.Packet]:
        return []


class ConvertedSound:
    def __init__(
        self, track: av.AudioStream, output: OutputContainer, encoder: Literal["aac", "libopus"]
    ) -> None:
        rates = av.Codec(encoder, "w").audio_rates or ()
        self.stream = output.add_stream(encoder, track.rate if track.rate in rates else 48000)
        self.stream.layout = f"{min(track.channels, 8)}c"  # the usual layout; PCM often names none
        self.stream.bit_rate = BITS_PER_CHANNEL * self.stream.channels
        self._track, self._clock = track, Clock(Fraction(1, self.stream.rate), Fraction(0))
        self._form: tuple[str, str, int] | None = None

    def carry(self, packet: av.Packet) -> Iterator[av.Packet]:
        try:
            frames = self._track.decode(packet)
        except av.InvalidDataError:
            return  # a player skips it too
        for frame in frames:
            # Broadcasts switch between mono and stereo, which one resampler cannot follow.
            if (form := (frame.format.name, frame.layout.name, frame.rate)) != self._form:
                self._form = form
                self._resampler = av.AudioResampler(
                    self.stream.format, self.stream.layout, self.stream.rate
                )
            for even in self._resampler.resample(frame):
                yield from self._encode(even)

    def finish(self) -> list[av.Packet]:
        return self._encode(None)

    def _encode(self, frame: av.AudioFrame | None) -> list[av.Packet]:
        packets = self.stream.encode(frame)
        for packet in packets:  # the source's frames may overlap
            packet.pts = packet.dts = self._clock.place(packet.pts, packet.duration or 0)
        return packets


def sound_carrier(
    track: av.AudioStream, output: OutputContainer, kind: ContainerKind
) -> CopiedSound | ConvertedSound | None:
    if track.codec_context is None or not track.rate:
        log.warning("left out sound track %d, which cannot be read", track.index)
        return None
    codec = track.codec_context.codec.canonical_name
    expected = kind.sound_codecs is None or codec.partition("_")[0] in kind.sound_codecs
    if expected and output.supported_codecs & {codec, track.codec_context.name}:
        return CopiedSound(track, output)
    new = kind.sound_codecs[0] if kind.sound_codecs else "aac"
    log.warning("converted %s sound to %s, to suit %s", codec, new.upper(), kind.muxer)
    return ConvertedSound(track, output, ENCODERS[new])
