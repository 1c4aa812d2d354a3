"""Makes the README's picture: python demo/before_after.py"""

from pathlib import Path

import numpy as np
from PIL import Image

from engines.probe import PHOTOGRAPH
from streamer import Stylizer

HERE = Path(__file__).parent
STYLES = ("starry-night", "the-scream", "udnie")
TILE_WIDTH = 480

rows = []
for path in (HERE / "rocket.jpg", PHOTOGRAPH):
    with Image.open(path) as photo:
        size = TILE_WIDTH, TILE_WIDTH * photo.height // photo.width
        before = np.asarray(photo.resize(size))
    rows.append(np.hstack([before, *(Stylizer(style)(before) for style in STYLES)]))
Image.fromarray(np.vstack(rows)).save(HERE.parent / "docs" / "before-after.jpg", quality=88)
