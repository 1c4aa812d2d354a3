"""Frames from all through a video, as RGB, to train on."""

from itertools import islice
from pathlib import Path

import numpy as np

from streamer.media.frames import to_rgb
from streamer.media.reading.videos import open_video
from streamer.sizes import FrameSize

DEMO_CLIP = Path(__file__).parents[2] / "live" / "demo.mp4"
SEEKING_STRIDE = 250  # frames; over this, seeking is quicker than decoding them all


def sample_frames(path: Path, count: int, short_side: int) -> list[np.ndarray]:
    """About `count` frames, evenly spread, each [H, W, 3] bytes with this short side."""
    with open_video(path, FrameSize(short_side, short_side, short_side_only=True)) as video:
        stride = max((video.estimated_frames or 0) // count, 1)
        if stride > SEEKING_STRIDE and video.seekable and video.seconds:
            ticks = np.linspace(0, video.seconds / video.shape.time_base, count, endpoint=False)
            frames = [frame for since in ticks.tolist() for frame in islice(video.read(since), 1)]
        else:
            frames = list(islice(video, 0, stride * count, stride))
    return [to_rgb(frame.planes, video.shape.colours.coding) for frame in frames]
