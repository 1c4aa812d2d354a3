"""What a container says about showing its picture."""

import struct

import av
from av.filter import Graph

from streamer.media.reading.deinterlacing import chained


class Display:
    """The container's crop of one video stream, and applying it."""

    def __init__(self, video: av.VideoStream) -> None:
        stored = video.codec_context and video.codec_context.coded_side_data.get("frame_cropping")
        self._margins = struct.unpack_from("<4I", stored) if stored else ()
        self._graph: tuple[object, Graph] | None = None

    def cropped(self, frame: av.VideoFrame) -> av.VideoFrame:
        if not any(self._margins):
            return frame
        top, bottom, left, right = self._margins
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
