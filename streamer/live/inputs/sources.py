"""Where live pictures and sound come from. Each source can be opened again and again."""

import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import cast

import av
from av.container import InputContainer

from engines.errors import StreamerError, UsageError
from engines.pictures.reading import read_opaque
from engines.pictures.tone import UNSPECIFIED
from streamer.failures import explained, without_secrets
from streamer.live.inputs import devices
from streamer.live.network.tls import open_url
from streamer.live.newest import Newest
from streamer.media.clock import exact
from streamer.media.containers import open_input
from streamer.media.frames import BT470BG
from streamer.media.reading.display import Display
from streamer.media.reading.reader import find_video
from streamer.media.reading.retiming import Retimer
from streamer.media.reading.samples import DEMO_CLIP
from streamer.media.stills import is_still

SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "http", "https")
NETWORK_OPTIONS = {
    # Without "file", so that a playlist cannot have a local file shown.
    "protocol_whitelist": "tcp,tls,udp,rtp,srtp,crypto,httpproxy,http,https,rtmp,rtmps",
    "rtsp_flags": "prefer_tcp",
    "analyzeduration": "3000000",  # a server may send no picture until the next keyframe
}
NETWORK_TIMEOUT_SECONDS = 6
PAGE_SILENCE_SECONDS, DEVICE_SILENCE_SECONDS = 2, 5
LONGEST_STILL_SIDE = 1920
MAX_PAGE_PIXELS = 3840 * 2160

Decoded = av.VideoFrame | av.AudioFrame


@dataclass(frozen=True)
class Arrival:
    """A decoded frame of picture or sound, with what its source says about it."""

    frame: Decoded
    rate: Fraction | None = None
    pixel_aspect: Fraction = Fraction(1)
    paced: bool = False  # it can be read faster than it plays


@dataclass(frozen=True)
class Source:
    """A name for messages, and what opens it and yields frames until an event is set."""

    label: str  # fit for a log
    open: Callable[[threading.Event], Generator[Arrival, None, None]]  # the event says to give up
    may_come_later: bool = False  # so failing at the start is no reason to stop


def _packets(container: InputContainer, streams: list[av.stream.Stream]) -> Iterator[av.Packet]:
    heard = time.monotonic()
    while True:
        try:
            for packet in container.demux(*streams):
                yield packet
                heard = time.monotonic()
            return
        except BlockingIOError as error:
            # AVFoundation does not wait for its next frame, nor say that a camera has gone.
            if time.monotonic() - heard > DEVICE_SILENCE_SECONDS:
                raise StreamerError("it sends nothing, and may be unplugged") from error
            time.sleep(0.002)


def _read(
    opener: Callable[[], InputContainer],
    label: str,
    stopping: threading.Event,
    *,
    device: bool = False,
    picture: bool = True,
) -> Generator[Arrival, None, None]:
    causes: AbstractContextManager[None] = devices.device_causes() if device else nullcontext()
    with causes, opener() as container:
        video = find_video(container, label) if picture else None
        sound = container.streams.best("audio")
        streams = [stream for stream in (video, sound) if stream and stream.codec_context]
        recorded = container.name.startswith("file:") or bool(container.duration)
        # RTMP servers and cameras may state a length that they do not keep to.
        paced = container.format.name == "hls" or (recorded and not label.startswith("rtmp"))
        paced, pictures = paced and not device, 0
        if video and paced:  # threads hold frames back, which only a file can afford
            video.codec_context.thread_type = "AUTO"
        rate = (video and exact(video.guessed_rate)) or None
        aspect = (video and exact(video.sample_aspect_ratio)) or Fraction(1)
        display = Display(video) if video and paced else None
        retimer = Retimer(container, video) if video and paced else None
        for packet in retimer.packets(*streams) if retimer else _packets(container, streams):
            if stopping.is_set():
                return
            with suppress(
                av.InvalidDataError
            ):  # joining a stream between two keyframes gives these
                for frame in cast(list[Decoded], packet.decode()):
                    if isinstance(frame, av.VideoFrame):
                        pictures += 1
                        frame = display.cropped(frame) if display else frame
                        if device and frame.colorspace == UNSPECIFIED:  # at any size, unlike files
                            frame.colorspace = BT470BG
                    yield Arrival(frame, rate, aspect, paced)
        if not (paced and pictures):
            raise StreamerError("it has ended" if pictures else "no picture in it can be decoded")


def file_source(path: Path, label: str) -> Source:
    """A video file, played at its own pace."""
    return Source(label, partial(_read, partial(open_input, path), label))


def _still_source(path: Path) -> Source:
    def read(stopping: threading.Event) -> Generator[Arrival, None, None]:
        picture = read_opaque(path)
        picture.thumbnail((LONGEST_STILL_SIDE,) * 2)
        frame = av.VideoFrame.from_image(picture)
        while not stopping.is_set():
            yield Arrival(frame, paced=True)

    return Source(path.name, read)


def demo_source() -> Source:
    """The bundled clip."""
    return file_source(DEMO_CLIP, "the demo clip")


def _network_source(url: str) -> Source:
    label = without_secrets(url)

    def opener() -> InputContainer:
        return open_url(url, NETWORK_OPTIONS, NETWORK_TIMEOUT_SECONDS)

    return Source(label, partial(_read, opener, label), may_come_later=True)


def camera_source(device: devices.Device | None, size: tuple[int, int], rate: Fraction) -> Source:
    """That camera, or else the default one, asked for this width, height and rate."""

    def opener() -> InputContainer:
        return devices.open_camera(device or devices.default_camera(), size, rate)

    label = f"camera {device.name}" if device else "camera"
    return Source(label, partial(_read, opener, label, device=True), may_come_later=not device)


def microphone_source(wanted: str) -> Source:
    """The microphone with this number or name."""
    device = devices.find_device("audio", wanted)
    if device is None:
        raise UsageError(f"there is no microphone '{wanted}': see --list-cameras")
    opener, label = partial(devices.open_microphone, device), f"microphone {device.name}"
    return Source(label, partial(_read, opener, label, device=True, picture=False))


def page_source(uploads: Newest[bytes]) -> Source:
    """The browser's camera, as JPEGs."""

    def read(stopping: threading.Event) -> Generator[Arrival, None, None]:
        decoder = cast(av.VideoCodecContext, av.CodecContext.create("mjpeg", "r"))
        decoder.options = {"max_pixels": str(MAX_PAGE_PIXELS)}
        while not stopping.is_set():
            if (jpeg := uploads.take(PAGE_SILENCE_SECONDS)) is None:
                if stopping.is_set():
                    return
                raise StreamerError("no page is sending its camera")
            with suppress(av.FFmpegError):
                yield from map(Arrival, decoder.decode(av.Packet(jpeg)) if jpeg else ())

    return Source("this page's camera", read, may_come_later=True)


def parse_source(text: str, size: tuple[int, int], rate: Fraction) -> Source:
    """`size` and `rate` are what a camera is asked for."""
    scheme, is_url, rest = text.strip().partition("://")
    if is_url:
        if scheme.lower() not in SCHEMES:
            raise UsageError(f"cannot read {scheme}:// streams, only {', '.join(SCHEMES)}")
        return _network_source(f"{scheme.lower()}://{rest}")
    if (path := Path(text).expanduser()).is_file():
        with explained(f"cannot read {path}"):
            return _still_source(path) if is_still(path) else file_source(path, path.name)
    if text.startswith(("/dev/video", "/dev/v4l/")):
        return camera_source(devices.Device(text, text), size, rate)
    if device := devices.find_device("video", text):
        return camera_source(device, size, rate)
    raise StreamerError(f"there is no file or camera '{text}': see --list-cameras")
