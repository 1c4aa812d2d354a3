"""Carrying subtitles into the output."""

import logging
from collections.abc import Iterator
from typing import Any

import av
from av.container import OutputContainer
from av.subtitles.stream import SubtitleStream

from streamer.media.containers import ContainerKind

log = logging.getLogger(__name__)


class Subtitles:
    """Copied if the container takes them, and otherwise written as its own kind of text."""

    def __init__(self, track: SubtitleStream, output: OutputContainer, encoder: str | None) -> None:
        self._decoder, self._converts = track.codec_context, encoder is not None
        self.stream: Any
        if encoder is None:
            self.stream = output.add_stream_from_template(track)
        else:
            self._decoder.open()  # which makes its header
            self.stream = output.add_stream(encoder, time_base=track.time_base)
            self.stream.codec_context.subtitle_header = self._decoder.subtitle_header

    def carry(self, packet: av.Packet) -> Iterator[av.Packet]:
        if self._converts:
            try:
                cue = self._decoder.decode2(packet)
            except av.InvalidDataError:
                log.warning("left out a subtitle that is damaged, or not in UTF-8")
                return
            if not cue:
                return
            original, packet = packet, self.stream.codec_context.encode_subtitle(cue)
            packet.time_base, packet.duration = original.time_base, original.duration
            packet.pts = packet.dts = original.pts
        packet.stream = self.stream
        yield packet

    def finish(self) -> list[av.Packet]:
        return []


def subtitle_carrier(
    track: SubtitleStream, output: OutputContainer, kind: ContainerKind
) -> Subtitles | None:
    codec = track.codec_context and track.codec_context.codec
    if codec and codec.canonical_name in kind.subtitle_codecs:
        return Subtitles(track, output, None)
    if codec and codec.text_sub:
        log.warning("converted %s subtitles, to suit %s", codec.canonical_name, kind.muxer)
        return Subtitles(track, output, kind.subtitle_codecs[0])
    log.warning("left out subtitle track %d, which %s cannot hold", track.index, kind.muxer)
    return None
