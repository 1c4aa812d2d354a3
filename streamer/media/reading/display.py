"""What a container says about showing its picture, where PyAV has no attribute for it."""

import re
import threading

import av
from av.container import InputContainer
from av.filter import Graph

from streamer.media.reading.deinterlacing import chained
from streamer.media.reading.retiming import SEEKABLE_FORMATS

_logging = threading.Lock()  # FFmpeg's log level belongs to the whole process


def _description(container: InputContainer, video: av.VideoStream) -> str:
    """FFmpeg's own lines on the stream's side data."""
    if not container.format.name.startswith(SEEKABLE_FORMATS):
        return ""
    with _logging, av.logging.Capture(local=False):
        level = av.logging.get_level()
        av.logging.set_level(av.logging.INFO)
        try:
            dump = container.dumps_format()
        finally:
            av.logging.set_level(level)
    found = re.search(rf"(?ms)^  Stream #0:{video.index}\b(.*?)(?=^  Stream|\Z)", dump)
    return found[1].partition("\n    Side data:")[2] if found else ""


class Display:
    """The container's crop of one video stream, and applying it."""

    def __init__(self, container: InputContainer, video: av.VideoStream) -> None:
        description = _description(container, video)
        found = re.search(r"Frame Cropping: (\d+)/(\d+)/(\d+)/(\d+)", description, re.IGNORECASE)
        self._margins = tuple(map(int, found.groups())) if found else ()  # left, right, top, bottom
        self._graph: tuple[object, Graph] | None = None

    def cropped(self, frame: av.VideoFrame) -> av.VideoFrame:
        if not any(self._margins):
            return frame
        left, right, top, bottom = self._margins
        width, height = frame.width - left - right, frame.height - top - bottom
        if min(width, height) < 1:
            return frame
        form = frame.width, frame.height, frame.format.name
        if self._graph is None or self._graph[0] != form:
            self._graph = form, chained(frame, ("crop", f"{width}:{height}:{left}:{top}:exact=1"))
        self._graph[1].vpush(frame)
        cropped = self._graph[1].vpull()
        cropped.pts, cropped.time_base = frame.pts, frame.time_base
        return cropped


def immersive_flags(frame: av.VideoFrame) -> list[str]:
    """The names of those that the frame has. No output can be given them."""
    stereo = frame.side_data.get("STEREO3D")
    two_views = stereo is not None and any(bytes(stereo)[:4])  # its first field is 0 for plain 2D
    return ["360°"] * (frame.side_data.get("SPHERICAL") is not None) + ["stereo 3D"] * two_views
