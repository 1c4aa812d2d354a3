"""A camera that other programs can pick: V4L2 loopback on Linux, and pyvirtualcam elsewhere."""

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

import av
import numpy as np

from engines.errors import StreamerError
from streamer.live.frames import COLOURS, WEBCAM_CODING, Picture, Planes, Sound, recode
from streamer.live.inputs import devices
from streamer.media.frames import Frame, VideoShape
from streamer.media.writing.packing import to_picture

LINUX_ADVICE = (
    "install v4l2loopback, then run "
    "`sudo modprobe v4l2loopback exclusive_caps=1 card_label=style-streamer`"
)


class VirtualCamera:
    """A `Writer` that sends pictures in a webcam's colour coding, and ignores sound."""

    def __init__(self, send: Callable[[Planes], None], close: Callable[[], None]) -> None:
        self._send, self.close, self.abandon = send, close, close

    def write(self, item: Picture | Sound) -> None:
        if isinstance(item, Picture):
            # A camera's frames carry no tags, and programs take them for BT.601.
            self._send(recode(item.planes, COLOURS.coding, WEBCAM_CODING))


def _open_loopback(device: str, shape: VideoShape) -> VirtualCamera:
    container = av.open(device, "w", "v4l2")
    stream = container.add_stream("rawvideo", shape.rate, width=shape.width, height=shape.height)
    assert isinstance(stream, av.VideoStream)
    stream.codec_context.pix_fmt, stream.codec_context.time_base = "yuv420p", shape.time_base
    with devices.device_causes():
        container.start_encoding()
    numbers = iter(range(sys.maxsize))

    def send(planes: Planes) -> None:
        container.mux(stream.encode(to_picture(Frame(planes, next(numbers), 1), shape)))

    return VirtualCamera(send, container.close)


def _open_pyvirtualcam(library: Any, shape: VideoShape) -> VirtualCamera:
    layout = library.PixelFormat.I420
    camera = library.Camera(shape.width, shape.height, float(shape.rate), fmt=layout)
    return VirtualCamera(lambda planes: camera.send(np.concatenate(planes, None)), camera.close)


def find_virtual_camera(device: str | None) -> Callable[[VideoShape], VirtualCamera]:
    """What opens it. Fails at once if the system has none."""
    if sys.platform.startswith("linux"):
        loopbacks = devices.loopback_devices()
        if not (chosen := device or next(iter(loopbacks), None)):
            raise StreamerError(f"there is no virtual camera: {LINUX_ADVICE}")
        return lambda shape: _open_loopback(chosen, shape)
    try:
        library = import_module("pyvirtualcam")
    except ImportError as error:
        advice = "install OBS, and in the checkout `pip install '.[virtual-camera]'`"
        raise StreamerError(f"there is no virtual camera: {advice}") from error
    return lambda shape: _open_pyvirtualcam(library, shape)
