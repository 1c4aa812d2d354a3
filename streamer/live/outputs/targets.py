"""Where the output goes. Each target has a thread, and drops what it cannot keep up with."""

import os
import sys
import threading
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Protocol

from engines.errors import UsageError
from streamer.failures import explained, without_secrets
from streamer.jobs.piping import PIPE
from streamer.live.frames import Picture, Sound
from streamer.live.meter import Meter
from streamer.live.network.tls import tls_options
from streamer.live.newest import Newest
from streamer.live.outputs.muxer import Address, Encoding, Muxer
from streamer.live.outputs.relay import Relay
from streamer.live.outputs.virtual_camera import find_virtual_camera
from streamer.live.worker import Worker
from streamer.media.writing.encoders import KEYFRAME_SECONDS
from streamer.storage.destination import Destination
from streamer.storage.inputs import Inputs

PAGE, VIRTUAL_CAMERA = "page", "virtual-camera"
CAMERA_LABEL = "the virtual camera"
QUEUED_PICTURES, QUEUED_SOUNDS = 8, 400
POLL_SECONDS = 0.1
BITS_PER_PIXEL = 0.16  # 4.4 Mbit/s at 720p30, for strokes are dearer than a camera's picture
MAX_DEFAULT_BITRATE = 6_000_000
# Both are written in pieces of a second, each playable without the end of the file.
_FRAGMENTS = {"movflags": "+frag_keyframe+delay_moov+default_base_moof", "frag_duration": "1000000"}
RECORDINGS = {
    ".mp4": ("mp4", _FRAGMENTS),
    ".mov": ("mov", _FRAGMENTS),
    ".mkv": ("matroska", {"cluster_time_limit": "1000"}),
    ".ts": ("mpegts", {}),
}


class Writer(Protocol):
    """An open connection to a sink."""

    def write(self, item: Picture | Sound) -> None: ...
    def close(self) -> None: ...
    def abandon(self) -> None:
        """Let go after a failure."""


@dataclass(frozen=True)
class Sink:
    """A place for the output: its name in messages, and how to open it."""

    label: str  # fit for a log
    open: Callable[[Encoding], Writer]
    retries: bool = False  # a file is never opened twice, which would empty it
    destination: Destination | None = None  # the file, to be held against other runs


class Target(Worker):
    """The thread that feeds one sink from its queues."""

    def __init__(self, sink: Sink, encoding: Encoding, meter: Meter) -> None:
        super().__init__(sink.label, retries=sink.retries)
        self._open, self._meter = partial(sink.open, encoding), meter
        self.pictures, self.sounds = Newest[Picture](QUEUED_PICTURES), Newest[Sound](QUEUED_SOUNDS)
        self._writer: Writer | None = None
        self.tried = threading.Event()  # set once the sink has opened, or failed to

    def _connect_and_work(self) -> None:
        try:
            writer = self._writer = self._open()
            self.pictures.clear()  # stale by now; early sound is cut to the first picture
        finally:
            self.tried.set()
        try:
            while not self._stopping.is_set() or len(self.pictures):
                if picture := self.pictures.take(POLL_SECONDS):
                    writer.write(picture)
                    self._meter.delivered(picture.arrived)
                    self._works()
                    while sound := self.sounds.take():
                        writer.write(sound)
        except BaseException:
            writer.abandon()
            raise
        writer.close()

    def join(self, timeout: float) -> None:
        super().join(timeout)
        if self.running and isinstance(self._writer, Relay):
            self._writer.kill()


def _constant_rate(encoding: Encoding) -> Encoding:
    shape = encoding.shape
    usual = min(
        round(shape.width * shape.height * shape.rate * BITS_PER_PIXEL), MAX_DEFAULT_BITRATE
    )
    return replace(encoding, bitrate=encoding.bitrate or usual)


def _writable(path: Path, inputs: Inputs, overwrite: bool) -> Destination:
    destination = Destination(path, inputs, overwrite)
    if not os.access(path.parent, os.W_OK):
        raise UsageError(f"cannot write {path}: its folder is missing or read-only")
    return destination


def recording(path: Path, inputs: Inputs | None = None, overwrite: bool = False) -> Sink:
    """The sink for a video file. It refuses to replace an input."""
    destination = _writable(path, inputs or Inputs(), overwrite)
    address = Address(f"file:{path}", *RECORDINGS[path.suffix.lower()])
    return Sink(path.name, partial(Muxer, address), destination=destination)


def _hls(playlist: Path, inputs: Inputs, overwrite: bool) -> Sink:
    with explained(f"cannot write {playlist}"):
        playlist.parent.mkdir(parents=True, exist_ok=True)
    destination = _writable(playlist, inputs, overwrite)
    options = {
        "hls_time": str(KEYFRAME_SECONDS),
        "hls_list_size": "6",
        "hls_flags": "delete_segments+independent_segments+temp_file",
        # Numbered from the clock and named for the playlist, so that no run overwrites a file.
        "hls_start_number_source": "epoch",
        "hls_segment_filename": f"segment-{zlib.crc32(os.fsencode(playlist.name)):08x}-%d.ts",
    }
    # From inside the folder, because FFmpeg would take a % in its path for a pattern.
    address = Address(f"./{playlist.name}", "hls", options)
    return Sink(
        playlist.name,
        lambda e: Relay(address, _constant_rate(e), playlist.parent),
        destination=destination,
    )


def parse_target(text: str, inputs: Inputs, overwrite: bool) -> Sink:
    """The sink that one `--to` names."""
    scheme, is_url, rest = text.strip().partition("://")
    if is_url and scheme.lower() in ("rtmp", "rtmps"):
        options = {"rw_timeout": "5000000", "flvflags": "no_duration_filesize"} | tls_options()
        server = Address(f"{scheme.lower()}://{rest}", "flv", options)
        return Sink(without_secrets(text), lambda e: Relay(server, _constant_rate(e)), True)
    if text == PIPE:
        if sys.stdout.isatty():
            raise UsageError("--to - writes video: pipe it into a program such as `ffplay -`")
        return Sink("the pipe", partial(Relay, Address("pipe:1", "mpegts")))
    if text == VIRTUAL_CAMERA or text.startswith("/dev/video"):
        open_camera = find_virtual_camera(None if text == VIRTUAL_CAMERA else text)
        return Sink(CAMERA_LABEL, lambda e: open_camera(e.shape), retries=True)
    path = Path(text).expanduser().absolute()
    if not is_url and path.suffix.lower() in RECORDINGS:
        return recording(path, inputs, overwrite)
    if not is_url and path.suffix.lower() == ".m3u8":
        return _hls(path, inputs, overwrite)
    if text and not is_url and (text.endswith(("/", os.sep)) or path.is_dir()):
        return _hls(path / "index.m3u8", inputs, overwrite)
    # Only its start is quoted, since it may be a stream's address that lacks the rtmp://.
    shown = without_secrets(text) if is_url else text.partition("/")[0][:12] + "..."
    known = f"{PAGE}, {VIRTUAL_CAMERA}, rtmp://..., a folder/, a {'/'.join(RECORDINGS)} file or -"
    raise UsageError(f"cannot send to {shown}: choose {known}")
