"""What to suggest when a GPU runs out of memory."""

import math
from dataclasses import replace

from engines.layout import FAST, Layout

# Generous estimates from the sizes of the graph's tensors, with three frames in flight.
BYTES_PER_FRAME_PIXEL, BYTES_PER_CANVAS_PIXEL = 100, 600
SHORT_SIDES = (2160, 1440, 1080, 720, 480, 360)


def _bytes_needed(layout: Layout) -> int:
    canvas = BYTES_PER_CANVAS_PIXEL * math.prod(layout.stylized_size)
    return canvas + BYTES_PER_FRAME_PIXEL * layout.width * layout.height


def what_would_fit(layout: Layout, free_bytes: int) -> str:
    """Advice for an error message: smaller options, whose estimate fits the free memory."""
    # The layout has just failed, so whatever the estimate says of it, go well below it.
    room = min(free_bytes, 0.6 * _bytes_needed(layout))
    own_side = min(layout.width, layout.height)
    for side in (own_side, *(side for side in SHORT_SIDES if side < own_side)):
        width, height = (max(n * side // own_side, 1) for n in (layout.width, layout.height))
        smaller = replace(
            layout, width=width, height=height, quality=FAST, brush=max(layout.brush, 1)
        )
        if _bytes_needed(smaller) <= room:
            brush = " --brush 1" if layout.brush < 1 else ""
            return f"--size {width}x{height} --quality {FAST}{brush} should fit"
    return "no size would fit: close what else uses the GPU"
