"""The page's pictures: JPEGs, made only while somebody watches."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import simplejpeg

from streamer.live.frames import COLOURS, JPEG_CODING, Picture, Planes, recode
from streamer.live.meter import Meter
from streamer.live.newest import Newest
from streamer.live.worker import Worker

QUALITY, SNAPSHOT_QUALITY = 85, 95
POLL_SECONDS = 0.1

Viewer = Callable[[bytes], None]


def to_jpeg(planes: Planes, quality: int) -> bytes:
    """Encode a live frame's YUV 4:2:0 planes."""
    luma, blue, red = recode(planes, COLOURS.coding, JPEG_CODING)
    return simplejpeg.encode_jpeg_yuv_planes(luma, blue, red, quality=quality)


def _split(before: Planes, after: Planes, share: float) -> Planes:
    pairs = round(share * after[1].shape[1])
    return [
        np.hstack([left[:, : pairs * k], right[:, pairs * k :]])
        for left, right, k in zip(before, after, (2, 1, 1), strict=True)
    ]


class Feed(Worker):
    """Encodes the newest picture, and hands it to each viewer."""

    def __init__(self, split: Callable[[], float], meter: Meter) -> None:
        super().__init__("the page", retries=True)
        self.pictures, self._split, self._meter = Newest[Picture](), split, meter
        self.viewers: dict[Viewer, bool] = {}  # and whether each is a studio

    @contextmanager
    def watched(self, viewer: Viewer, *, studio: bool) -> Iterator[None]:
        self.viewers[viewer] = studio
        try:
            yield
        finally:
            del self.viewers[viewer]

    def _connect_and_work(self) -> None:
        if (picture := self.pictures.take(POLL_SECONDS)) is None:
            return
        jpegs: dict[float, bytes] = {}
        for viewer, studio in list(self.viewers.items()):
            share = self._split() if studio else 0
            if share not in jpegs:
                planes = picture.planes
                if share and picture.unpainted:
                    planes = _split(picture.unpainted, planes, share)
                jpegs[share] = to_jpeg(planes, QUALITY)
            viewer(jpegs[share])
        if jpegs:
            self._meter.delivered(picture.arrived)
