"""Reading a file's packets with the times at which a player shows them."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import islice, takewhile

import av
from av.container import InputContainer
from av.format import Flags

# Other formats' times can restart or be missing, so only reading from the start finds a frame.
SEEKABLE_FORMATS = ("mov,", "matroska,")
ANIMATION_FORMATS = ("gif", "apng")
SHORTEST_DELAY, USUAL_DELAY = Fraction(11, 1000), Fraction(1, 10)  # browsers', in seconds
# As in FFmpeg, a step so far back or forward is where two recordings were joined.
BACK_SECONDS, FORWARD_SECONDS = 0.1, 10
LOOKAHEAD_PACKETS = 400  # enough for every track to have shown its first packet after a join
AUDIBLE_GAP_SECONDS = 0.1
PADDING_SECONDS = 0.06  # sound that outlasts its picture by less is only its encoder's padding


def shown_delay(seconds: Fraction) -> Fraction:
    """How long a browser shows a frame of an animation that asks for so long."""
    return seconds if seconds >= SHORTEST_DELAY else USUAL_DELAY


def _as_browsers_play(packets: Iterable[av.Packet]) -> Iterator[av.Packet]:
    pts = 0
    for packet in packets:
        if packet.size:
            tick, packet.pts, packet.dts = packet.time_base, pts, pts
            packet.duration = round(shown_delay((packet.duration or 0) * tick) / tick)
            pts += packet.duration
        yield packet


def _seconds(packet: av.Packet, ticks: int | None) -> float:
    return (ticks or 0) * float(packet.time_base)


class Retimer:
    """Puts joined recordings end to end, moving all their tracks by the same time."""

    def __init__(self, container: InputContainer, video: av.VideoStream) -> None:
        self._container, self._frame_seconds = container, 1 / float(video.guessed_rate or 25)
        self._video_index = video.index
        self._leaps = Flags.ts_discont in Flags(container.format.flags)
        starts = {
            stream.index: float((stream.start_time or 0) * (stream.time_base or 0))
            for stream in (video, *container.streams.audio)
        }
        # Another programme of a broadcast has a clock of its own.
        self._followed = {
            index
            for index, start in starts.items()
            if abs(start - starts[video.index]) < FORWARD_SECONDS
        }
        # In stored seconds: each track's last decoding time in this recording, and its end.
        self._last, self._ends = dict[int, float](), dict[int, float]()
        self._offset, self._silences = 0.0, {s.index: 0.0 for s in container.streams.audio}

    @property
    def broken_sound(self) -> set[int]:
        """The sound tracks that the joins read so far have left gaps or overlaps in."""
        return {index for index, gap in self._silences.items() if abs(gap) > AUDIBLE_GAP_SECONDS}

    def _follows(self, packet: av.Packet) -> bool:
        return packet.dts is not None and packet.stream_index in self._followed

    def _jumps(self, packet: av.Packet) -> bool:
        if not (self._last and self._follows(packet)):
            return False
        time = _seconds(packet, packet.dts)
        back = time < self._last.get(packet.stream_index, -math.inf) - BACK_SECONDS
        return back or (self._leaps and time > max(self._ends.values()) + FORWARD_SECONDS)

    def _moved(self, packet: av.Packet) -> av.Packet:
        if self._follows(packet):
            usual = self._frame_seconds * (packet.stream_index == self._video_index)
            self._last[index := packet.stream_index] = time = _seconds(packet, packet.dts)
            shown = time if packet.pts is None else _seconds(packet, packet.pts)
            end = shown + (_seconds(packet, packet.duration) or usual)
            self._ends[index] = max(self._ends.get(index, end), end)
        if self._offset and packet.size:
            shift = round(self._offset / packet.time_base)
            packet.pts, packet.dts = (
                t if t is None else t + shift for t in (packet.pts, packet.dts)
            )
        return packet

    def _join(self, window: list[av.Packet]) -> Iterator[av.Packet]:
        """Yield the old recording's last packets, and leave the new one's first in `window`.

        `window` begins with a jump. Demuxers hold packets back, so tracks change over unevenly.
        """
        jump, new, crossed = window[0], list[av.Packet](), set[int]()
        for packet in window:
            later = packet.pos is not None and jump.pos is not None and packet.pos > jump.pos
            if later or packet.stream_index in crossed or self._jumps(packet):
                crossed.add(packet.stream_index)
                new.append(packet)
            else:
                yield self._moved(packet)
        # Not from beyond the next join.
        again = (p for p in new[1:] if p.stream_index == jump.stream_index and self._follows(p))
        limit = next((p for p in again if (p.dts or 0) <= (jump.dts or 0)), None)
        starts: dict[int, float] = {}
        for packet in filter(self._follows, takewhile(lambda p: p is not limit, new)):
            time = _seconds(packet, packet.dts if packet.pts is None else packet.pts)
            starts.setdefault(packet.stream_index, time)
        start, end = min(starts.values()), max(self._ends.values())
        if (video := self._video_index) in starts.keys() & self._ends.keys():
            overhang = end - self._ends[video] + starts[video] - start
            if overhang < PADDING_SECONDS:  # so that the picture keeps its cadence
                start, end = starts[video], self._ends[video]
        for index in self._silences.keys() & self._followed:
            before = end - self._ends.get(index, -math.inf)
            self._silences[index] += before + starts.get(index, start) - start
        self._offset += end - start
        self._last, self._ends, window[:] = {}, {}, new

    def _joined(self, packets: Iterator[av.Packet]) -> Iterator[av.Packet]:
        ahead = deque[av.Packet]()
        while (packet := ahead.popleft() if ahead else next(packets, None)) is not None:
            if self._jumps(packet):
                window = [packet, *ahead, *islice(packets, max(LOOKAHEAD_PACKETS - len(ahead), 0))]
                yield from self._join(window)
                ahead = deque(window)
            else:
                yield self._moved(packet)

    def packets(self, *streams: av.stream.Stream) -> Iterator[av.Packet]:
        """Like `demux`. Whichever streams are asked for, they get the same times."""
        container, wanted = self._container, {stream.index for stream in streams}
        if container.format.name.startswith(SEEKABLE_FORMATS):
            return container.demux(streams)
        if container.format.name in ANIMATION_FORMATS:
            return _as_browsers_play(container.demux(streams))
        read = container.demux([container.streams[i] for i in wanted | self._followed])
        return (packet for packet in self._joined(read) if packet.stream_index in wanted)
