"""A short pan over a photograph, on which new engines are compared with the reference."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from engines.analysis import Analyser
from engines.colour import YuvCoding
from engines.layout import Layout
from engines.ports import Arrays, Controls, frame_inputs
from engines.style import Style

PHOTOGRAPH = Path(__file__).with_name("probe.jpg")
FRAMES = 2  # the second has a past and a flow


def probe_inputs(style: Style, layout: Layout) -> Iterator[Arrays]:
    analyse, coding = Analyser(layout), YuvCoding()
    with Image.open(PHOTOGRAPH) as photograph:
        rgb = np.asarray(ImageOps.fit(photograph, (layout.width, layout.height)))
    for _ in range(FRAMES):
        planes = [rgb]
        if layout.pixels == "yuv420":
            yuv = cv2.split(cv2.transform(rgb, coding.matrices[0] / [255, 255, 255, 1]))
            planes = [yuv[0], *(plane[::2, ::2] for plane in yuv[1:])]
        yield frame_inputs(layout, planes, coding, style, Controls(), analyse(planes[0]))
        rgb = np.roll(rgb, layout.width // 200, 1)
