"""All of a session's targets: those that it began with, and those that the page turns on."""

import sys
import threading
import time
from datetime import datetime
from pathlib import Path
from typing import Any

from engines.errors import StreamerError
from streamer.failures import explained
from streamer.live.meter import Meter
from streamer.live.outputs.muxer import Encoding
from streamer.live.outputs.targets import (
    CAMERA_LABEL,
    VIRTUAL_CAMERA,
    Sink,
    Target,
    parse_target,
    recording,
)
from streamer.live.outputs.virtual_camera import find_virtual_camera
from streamer.storage.inputs import Inputs

OPENING_SECONDS, CLOSING_SECONDS = 2.0, 3.0
SYSTEMS = {"darwin": "macOS", "win32": "Windows"}


class Targets:
    """Any thread may turn the recorder or the virtual camera on and off."""

    def __init__(self, encoding: Encoding, meter: Meter, recordings: Path) -> None:
        self._encoding, self._meter, self._folder = encoding, meter, recordings
        self._lock = threading.Lock()
        self.lasting: list[Target] = []  # all but the recorder
        self._recorder: Target | None = None
        self.last_recording: Path | None = None
        self._recording_began = 0.0

    @property
    def all(self) -> list[Target]:
        return [*self.lasting, *filter(None, [self._recorder])]

    @property
    def running(self) -> list[Target]:
        return [target for target in self.all if target.running]

    @property
    def recording(self) -> bool:
        return bool(self._recorder and self._recorder.running)

    def _started(self, sink: Sink) -> Target:
        (target := Target(sink, self._encoding, self._meter)).start()
        return target

    def start(self, sinks: list[Sink]) -> None:
        """Wait a little for them to open, so that they do not miss or slow the first frames."""
        self.lasting = list(map(self._started, sinks))
        deadline = time.monotonic() + OPENING_SECONDS
        for target in self.lasting:
            target.tried.wait(deadline - time.monotonic())

    def record(self, on: bool) -> None:
        with self._lock:
            if on and not self.recording:
                with explained(f"cannot write {self._folder}"):
                    self._folder.mkdir(parents=True, exist_ok=True)
                stamp = f"{datetime.now():%Y-%m-%d %H.%M.%S.%f}"[:-3]
                path = self._folder.absolute() / f"painting {stamp}.mp4"
                self._recorder, self.last_recording = self._started(recording(path)), path
                self._recording_began = time.monotonic()
            elif self._recorder and not on:
                self._recorder.stop()
                self._recorder.join(CLOSING_SECONDS)

    @property
    def _cameras(self) -> list[Target]:
        return [target for target in self.lasting if target.label == CAMERA_LABEL]

    def use_virtual_camera(self, on: bool) -> None:
        with self._lock:
            if on and not self._cameras:
                sink = parse_target(VIRTUAL_CAMERA, Inputs(), overwrite=False)
                self.lasting = [*self.lasting, self._started(sink)]
            for camera in () if on else self._cameras:
                self.lasting = [target for target in self.lasting if target is not camera]
                camera.stop()
                camera.join(CLOSING_SECONDS)

    def state(self) -> dict[str, Any]:
        missing, path = None, self.last_recording
        try:
            if not self._cameras:
                find_virtual_camera(None)
        except StreamerError as error:
            missing = str(error)
        return {
            "recording": (on := self.recording),
            "recording_seconds": time.monotonic() - self._recording_began if on else None,
            "last_recording": path and path.name,
            "recordings": str(self._folder.absolute()),
            "virtual_camera": {
                "on": bool(self._cameras),
                "missing": missing,
                "system": SYSTEMS.get(sys.platform, "Linux"),
            },
        }
