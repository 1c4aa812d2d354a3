"""Carrying the source's sound tracks into the output."""

import logging
from collections.abc import Iterator
from fractions import Fraction
from typing import Final

import av
from av.container import InputContainer, OutputContainer

from streamer.media.clock import Clock
from streamer.media.containers import ContainerKind

log = logging.getLogger(__name__)

ENCODER: Final = "aac"
BITS_PER_CHANNEL = 96_000
KEPT_TAGS = ("language", "title")


class _Copied:
    def __init__(self, track: av.AudioStream, output: OutputContainer) -> None:
        self.stream = output.add_stream_from_template(track)

    def carry(self, packet: av.Packet) -> Iterator[av.Packet]:
        packet.stream = self.stream
        yield packet

    def finish(self) -> list[av.Packet]:
        return []


class _Converted:
    def __init__(self, track: av.AudioStream, output: OutputContainer) -> None:
        rates = av.Codec(ENCODER, "w").audio_rates or ()
        self.stream = output.add_stream(ENCODER, track.rate if track.rate in rates else 48000)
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
                self._resampler = av.AudioResampler("fltp", self.stream.layout, self.stream.rate)
            for even in self._resampler.resample(frame):
                yield from self._encode(even)

    def finish(self) -> list[av.Packet]:
        return self._encode(None)

    def _encode(self, frame: av.AudioFrame | None) -> list[av.Packet]:
        packets = self.stream.encode(frame)
        for packet in packets:  # the source's frames may overlap
            packet.pts = packet.dts = self._clock.place(packet.pts, packet.duration or 0)
        return packets


def _carrier(
    track: av.AudioStream, output: OutputContainer, kind: ContainerKind
) -> _Copied | _Converted:
    codec = track.codec_context.codec.canonical_name
    expected = kind.sound_codecs is None or codec.partition("_")[0] in kind.sound_codecs
    if expected and output.supported_codecs & {codec, track.codec_context.name}:
        return _Copied(track, output)
    log.warning("converted %s sound to AAC, to suit %s", codec, kind.muxer)
    return _Converted(track, output)


class SoundTracks:
    """Copies each track byte for byte, or converts it where the container demands that."""

    def __init__(
        self, source: InputContainer, output: OutputContainer, kind: ContainerKind
    ) -> None:
        self._source, self._kind = source, kind
        self._carriers: dict[int, _Copied | _Converted] = {}
        for track in source.streams.audio:
            if track.codec_context is None or not track.rate:
                log.warning("left out sound track %d, which cannot be read", track.index)
                continue
            carrier = self._carriers[track.index] = _carrier(track, output, kind)
            tags = {key: value for key, value in track.metadata.items() if key in KEPT_TAGS}
            carrier.stream.metadata.update(tags)
            carrier.stream.disposition = track.disposition

    def packets(self, origin_seconds: Fraction, until_seconds: float) -> Iterator[av.Packet]:
        """The output's packets, with `origin_seconds` as their zero."""
        unfinished = set(self._carriers)
        if not unfinished:
            return
        clocks: dict[int, Clock] = {}
        for packet in self._source.demux(*(self._source.streams[i] for i in unfinished)):
            if not packet.size:
                continue
            index, carrier = packet.stream.index, self._carriers[packet.stream.index]
            if index not in clocks:
                # Short packets can share a tick. Only MP4 and MOV forbid that.
                strict = isinstance(carrier, _Copied) and self._kind.muxer != "matroska"
                clocks[index] = Clock(packet.time_base, origin_seconds, least_step=int(strict))
            packet.pts = packet.dts = pts = clocks[index].place(packet.pts, packet.duration or 0)
            if pts * packet.time_base < until_seconds:
                yield from carrier.carry(packet)
                continue
            unfinished.discard(index)
            if not unfinished:
                break
        for carrier in self._carriers.values():
            yield from carrier.finish()
