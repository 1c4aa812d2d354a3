"""Frames from all through a video, as RGB, to train on."""

from itertools import islice
from pathlib import Path

import av
import numpy as np

from streamer.media.containers import open_input
from streamer.media.frames import to_rgb
from streamer.media.reader import VideoReader
from streamer.sizes import FrameSize

SEEKING_STRIDE = 60  # frames; over this, seeking is quicker than decoding them all


def sample_frames(path: Path, count: int, short_side: int) -> list[np.ndarray]:
    size = FrameSize(short_side, short_side, short_side_only=True)
    with open_input(path) as container:
        reader = VideoReader(container, path, size)
        stride = max((reader.estimated_frames or 0) // count, 1)
        if stride < SEEKING_STRIDE or not container.duration:
            frames = list(islice(reader, 0, stride * count, stride))
        else:
            frames = []
            for number in range(count):
                try:
                    container.seek(
                        (container.start_time or 0) + container.duration * number // count
                    )
                except av.FFmpegError:
                    break
                frames.append(next(iter(VideoReader(container, path, size))))
    return [to_rgb(frame.planes, reader.shape.colours.coding) for frame in frames]
