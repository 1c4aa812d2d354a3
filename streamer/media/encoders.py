"""The H.264 encoders: NVENC where a trial shows that it works, and otherwise x264."""

import logging
from dataclasses import dataclass
from fractions import Fraction
from typing import cast

import av

from engines.runtimes import nvidia
from streamer.media.frames import VideoShape

log = logging.getLogger(__name__)

X264, NVENC = "libx264", "h264_nvenc"
DEFAULT_CRF, MAX_CRF = 23, 51
KEYFRAME_SECONDS = 2  # in live video


@dataclass(frozen=True)
class Encoder:
    name: str
    options: dict[str, str]
    threading: str = "FRAME"  # faster than by slices, but each thread holds a frame back

    def works(self, width: int, height: int) -> bool:
        """A card may have no encoder, as the H100 has none, or none for this size, or none free."""
        try:
            codec = cast(av.VideoCodecContext, av.CodecContext.create(self.name, "w"))
            codec.width, codec.height, codec.pix_fmt = width, height, "yuv420p"
            codec.time_base, codec.options = Fraction(1, 25), dict(self.options)
            codec.open()
        except (av.FFmpegError, ValueError) as error:
            log.debug("%s: %s", self.name, error)
            return False
        return True

    def add_to(
        self, container: av.container.OutputContainer, shape: VideoShape, threads: int = 0
    ) -> av.VideoStream:
        stream = cast(
            av.VideoStream, container.add_stream(self.name, shape.rate, dict(self.options))
        )
        codec = stream.codec_context
        codec.width, codec.height = shape.even_size
        codec.pix_fmt = "yuv420p"
        codec.thread_type, codec.thread_count = self.threading, threads  # 0 is as many as help
        codec.time_base = stream.time_base = shape.time_base
        codec.sample_aspect_ratio = shape.pixel_aspect
        codec.colorspace, codec.color_range = shape.colours.matrix, shape.colours.range
        codec.color_primaries, codec.color_trc = shape.colours.primaries, shape.colours.transfer
        return stream


def file_encoder(width: int, height: int, crf: int = DEFAULT_CRF) -> Encoder:
    # Without B-frames, packets are in showing order and segments join with no retiming.
    nvenc = Encoder(NVENC, {"preset": "p4", "rc": "vbr", "cq": str(crf), "b": "0", "bf": "0"})
    # To NVENC, a quality of 0 means "automatic" and not "lossless".
    if crf and nvidia.has_gpu() and nvenc.works(width, height):
        return nvenc
    return Encoder(X264, {"preset": "superfast", "crf": str(crf), "bf": "0"})


def live_encoder(shape: VideoShape, bitrate: int | None) -> Encoder:
    """It holds no frame back, and makes keyframes only when it is told to."""
    common = {"bf": "0", "g": str(round(2 * KEYFRAME_SECONDS * shape.rate)), "forced-idr": "1"}
    x264 = {"preset": "superfast", "tune": "zerolatency", "sc_threshold": "0"}
    nvenc = {"preset": "p4", "tune": "ll", "zerolatency": "1", "delay": "0", "no-scenecut": "1"}
    if bitrate:
        common |= dict.fromkeys(["b", "minrate", "maxrate", "bufsize"], str(bitrate))
        x264["nal-hrd"] = nvenc["rc"] = "cbr"
    else:
        x264["crf"] = str(DEFAULT_CRF)
        nvenc |= {"rc": "vbr", "cq": str(DEFAULT_CRF), "b": "0"}
    hardware = Encoder(NVENC, common | nvenc)
    if nvidia.has_gpu() and hardware.works(*shape.even_size):
        return hardware
    return Encoder(X264, common | x264, "SLICE")
