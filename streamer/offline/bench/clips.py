"""The benchmarks' own video."""

from itertools import cycle, islice
from pathlib import Path

import av

from streamer.options import DEMO_CLIP

RATE = 25


def write_clip(path: Path, width: int, height: int, frames: int, rate: int = RATE) -> Path:
    """The demo clip, resized and looped."""
    with av.open(DEMO_CLIP) as source, av.open(path, "w") as clip:
        stream = clip.add_stream(
            "libx264", rate, {"preset": "veryfast"}, width=width, height=height
        )
        pictures = [
            frame.reformat(width, height) for frame in islice(source.decode(video=0), frames)
        ]
        for number, frame in enumerate(islice(cycle(pictures), frames)):
            frame.pts, frame.time_base = number, 1 / stream.codec_context.framerate
            clip.mux(stream.encode(frame))
        clip.mux(stream.encode(None))
    return path
