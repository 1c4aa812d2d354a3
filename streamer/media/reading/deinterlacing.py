"""Weaving an interlaced frame's two fields into one clean picture."""

from collections import deque
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain, groupby

import av
from av.filter import Graph

Timed = tuple[av.VideoFrame, int, int]  # with its time and its duration, in ticks


def chained(first: av.VideoFrame, *filters: tuple[str, str]) -> Graph:
    """A graph for frames like `first`."""
    graph = Graph()
    form = f"video_size={first.width}x{first.height}:pix_fmt={first.format.name}:time_base=1/1000"
    source = graph.add("buffer", f"{form}:colorspace={first.colorspace}:range={first.color_range}")
    graph.link_nodes(source, *(graph.add(*step) for step in filters), graph.add("buffersink"))
    return graph


def pulled(graph: Graph) -> Iterator[av.VideoFrame]:
    """All the frames that a filter graph has ready."""
    while True:
        try:
            yield graph.vpull()
        except (av.BlockingIOError, av.EOFError):
            return


def _filtered(first: Timed, rest: Iterator[Timed]) -> Iterator[Timed]:
    graph, times = (
        chained(first[0], ("bwdif", "mode=send_frame:deint=interlaced")),
        deque[tuple[int, int]](),
    )
    for number, (frame, pts, duration) in enumerate(chain([first], rest)):
        times.append((pts, duration))
        frame.pts, frame.time_base = number, Fraction(1, 1000)
        graph.vpush(frame)
        yield from ((clean, *times.popleft()) for clean in pulled(graph))
    graph.vpush(None)
    yield from ((clean, *times.popleft()) for clean in pulled(graph))


def deinterlaced(frames: Iterable[Timed]) -> Iterator[Timed]:
    """The same frames, with the interlaced ones made progressive."""
    for _, alike in groupby(frames, lambda t: (t[0].width, t[0].height, t[0].format.name)):
        for timed in alike:
            if timed[0].interlaced_frame:
                yield from _filtered(timed, alike)  # noqa: B031 (it takes the rest of the group)
                break
            yield timed
