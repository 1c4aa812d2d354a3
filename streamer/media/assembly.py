"""Joining the segments and the source's sound into one file."""

import heapq
import logging
import math
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import av

from streamer.media.containers import ContainerKind, open_input, open_output
from streamer.media.reader import VideoReader
from streamer.media.segments import SegmentWriter
from streamer.media.sound import SoundTracks

log = logging.getLogger(__name__)


def _seconds(packet: av.Packet) -> Fraction:
    return (packet.dts or 0) * packet.time_base


def assemble(
    segments: SegmentWriter, reader: VideoReader, path: Path, kind: ContainerKind, *, partial: bool
) -> None:
    """A partial result's sound ends with its picture; a complete one's is kept whole."""
    with open_input(reader.path) as source, open_output(path, kind) as output:
        with open_input(segments.paths[0]) as first:
            video = output.add_stream_from_template(first.streams.video[0], opaque=True)
        video.time_base = reader.shape.time_base
        video.codec_context.framerate = reader.shape.rate
        sound = SoundTracks(source, output, kind)
        if source.streams.subtitles:
            log.warning("left out the subtitles")
        if source.chapters():
            log.warning("left out the chapters")

        def pictures() -> Iterator[av.Packet]:
            for packet in segments.packets():
                packet.stream = video
                yield packet

        sounds = sound.packets(reader.origin_seconds, segments.end_seconds if partial else math.inf)
        for packet in heapq.merge(pictures(), sounds, key=_seconds):
            output.mux(packet)
