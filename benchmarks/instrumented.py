"""Runs the `streamer` command, and adds when its first frame reached the encoder and its memory."""

import json
import time
from pathlib import Path

from streamer.__main__ import main
from streamer.media.frames import Frame
from streamer.media.writing.segments import SegmentWriter

moments: list[float] = []
write = SegmentWriter.write


def timed_write(self: SegmentWriter, frame: Frame) -> None:
    write(self, frame)
    moments.append(time.time())


def report() -> None:
    # Not getrusage, whose peak includes that of the parent process.
    peak_kb = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    print(json.dumps({"first_frame_at": moments[0], "peak_mb": peak_kb * 1024 / 1e6}))


SegmentWriter.write = timed_write  # type: ignore[method-assign]
try:
    main()
finally:
    report()  # not at exit, which the command may cut short
