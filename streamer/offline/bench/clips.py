"""The video on which the pipeline is timed."""

from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path

import av

from streamer.media.reading.samples import DEMO_CLIP

RATE = 25


def write_clip(
    path: Path,
    width: int,
    height: int,
    frames: int,
    rate: int = RATE,
    prepare: Callable[[av.VideoStream], object] = lambda _: None,
) -> Path:
    """The demo clip, resized and looped."""
    with av.open(DEMO_CLIP) as source, av.open(path, "w") as clip:
        stream = clip.add_stream(
            "libx264", rate, {"preset": "veryfast"}, width=width, height=height
        )
        prepare(stream)
        for number, frame in enumerate(islice(cycle(source.decode(video=0)), frames)):
            resized = frame.reformat(width, height, stream.pix_fmt)
            resized.pts, resized.time_base = number, 1 / stream.codec_context.framerate
            clip.mux(stream.encode(resized))
        clip.mux(stream.encode(None))
    return path
