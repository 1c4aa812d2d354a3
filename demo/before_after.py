"""Makes the README's picture: python demo/before_after.py"""

from itertools import islice
from pathlib import Path

import av
import numpy as np
from PIL import Image

from streamer import Stylizer

HERE = Path(__file__).parent
STYLES = ("starry-night", "the-scream", "udnie")
FRAMES = 125

with av.open(HERE / "big-buck-bunny.mp4") as clip:
    frames = [frame.to_ndarray(format="rgb24") for frame in islice(clip.decode(video=0), FRAMES)]
tiles = [frames[-1]]
for style in STYLES:
    with Stylizer(style) as stylizer:
        *_, last = map(stylizer, frames)
    tiles.append(last)
sheet = Image.fromarray(np.vstack([np.hstack(tiles[:2]), np.hstack(tiles[2:])]))
sheet.resize((1600, 900)).save(HERE.parent / "docs" / "before-after.jpg", quality=85)
