"""Carrying the source's sound tracks into the output."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from typing import Final

import av
from av.container import InputContainer, OutputContainer

from streamer.media.clock import Clock
from streamer.media.containers import ContainerKind

log = logging.getLogger(__name__)

ENCODER: Final = "aac"
BITS_PER_CHANNEL = 96_000


def _fits(track: av.AudioStream, output: OutputContainer, kind: ContainerKind) -> bool:
    name = track.codec_context.codec.canonical_name
    expected = kind.sound_codecs is None or name.partition("_")[0] in kind.sound_codecs
    return expected and name in output.supported_codecs


def _add_converted(track: av.AudioStream, output: OutputContainer) -> av.AudioStream:
    rates = av.Codec(ENCODER, "w").audio_rates or ()
    stream = output.add_stream(ENCODER, track.rate if track.rate in rates else 48000)
    stream.layout = f"{min(track.channels, 8)}c"  # the usual layout; PCM often names none
    stream.bit_rate = BITS_PER_CHANNEL * stream.channels
    return stream


class SoundTracks:
    """Copies each track byte for byte, or converts it where the container demands that."""

    def __init__(
        self, source: InputContainer, output: OutputContainer, kind: ContainerKind
    ) -> None:
        self._source = source
        self._targets: dict[int, av.AudioStream] = {}
        self._converted: set[int] = set()
        for track in source.streams.audio:
            if track.codec_context is None or not track.rate:
                log.warning("left out sound track %d, which cannot be read", track.index)
                continue
            if _fits(track, output, kind):
                target = output.add_stream_from_template(track)
            else:
                codec = track.codec_context.codec.canonical_name
                log.warning("converted %s sound to AAC, to suit %s", codec, kind.muxer)
                target = _add_converted(track, output)
                self._converted.add(track.index)
            target.metadata.update(
                {k: v for k, v in track.metadata.items() if k in ("language", "title")}
            )
            target.disposition = track.disposition
            self._targets[track.index] = target
        if source.streams.subtitles:
            log.warning("left out the subtitles")

    def packets(self, origin_seconds: Fraction, until_seconds: float) -> Iterator[av.Packet]:
        """The output's packets, with `origin_seconds` as their zero."""
        unfinished = set(self._targets)
        if not unfinished:
            return
        tracks = {t.index: t for t in self._source.streams.audio if t.index in unfinished}
        clocks: dict[int, Clock] = {}
        for packet in self._source.demux(*tracks.values()):
            if not packet.size:
                continue
            index = packet.stream.index
            if index not in clocks:
                clocks[index] = Clock(packet.time_base, origin_seconds)
            packet.pts = packet.dts = pts = clocks[index].place(packet.pts, packet.duration or 0)
            if pts * packet.time_base >= until_seconds:
                unfinished.discard(index)
                if not unfinished:
                    break
            elif index in self._converted:
                with suppress(av.InvalidDataError):
                    for frame in tracks[index].decode(packet):
                        yield from self._targets[index].encode(frame)
            else:
                packet.stream = self._targets[index]
                yield packet
        for index in self._converted:
            yield from self._targets[index].encode(None)
