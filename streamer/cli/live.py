"""The options of `streamer live`."""

import json
import re
import sys
from pathlib import Path
from typing import Annotated, Unpack

from platformdirs import user_videos_path
from typer import Argument, Option

from engines.errors import INTERRUPTED, StreamerError, UsageError
from streamer.cli.options import (
    STYLE_HELP,
    Json,
)
from streamer.jobs.piping import PIPE
from streamer.live.inputs.devices import list_devices
from streamer.live.network.addresses import with_secrets
from streamer.settings import Options, engine_config
from streamer.sizes import parse_size
from streamer.times import parse_duration, parse_rate

SOURCE_HELP = "A camera's number, name or device; a file; an RTSP, RTMP or HTTP URL; page; or demo."
TARGET_HELP = (
    "page, virtual-camera, rtmp://SERVER/app/{env:KEY}, a folder/ for HLS, a video file, or -."
    " Repeatable."
)


def parse_bitrate(text: str) -> int:
    """A bare number is in kbit/s, as streamers write it, unless it is too large for that."""
    match = re.fullmatch(r"(\d+\.?\d*)\s*([km]?)(?:b(?:ps|it/s|/s)?)?", text.strip().lower())
    if match:
        number = float(match[1])
        bits = number * {"k": 1e3, "m": 1e6, "": 1e3 if number < 1e5 else 1}[match[2]]
        if 1e5 <= bits <= 1e8:
            return round(bits)
    raise UsageError(f"bitrate must be like 4500k or 6M, from 100k to 100M, not '{text}'")


def _list_devices(as_json: bool) -> None:
    found = {"cameras": list_devices("video"), "microphones": list_devices("audio")}
    if as_json:
        print(json.dumps(found, default=vars))
        return
    for kind, devices in found.items():
        print(f"{kind}:" if devices else f"no {kind} were found")
        for number, device in enumerate(devices):
            print(f"  {number}  {device.name}  ({device.address})")


def live(
    source: Annotated[str | None, Argument(metavar="[SOURCE]", description=SOURCE_HELP)] = None,
    to: Annotated[list[str] | None, Option(metavar="TARGET", description=TARGET_HELP)] = None,
    style: Annotated[str | None, Option(description=STYLE_HELP)] = None,
    mirror: Annotated[
        bool | None, Option(description="Flip the picture, for every target.")
    ] = None,
    size: Annotated[str | None, Option(description="720p, say; or WxH, cropped to fill.")] = None,
    fps: Annotated[str | None, Option(description="By default the source's, up to 30.")] = None,
    bitrate: Annotated[str | None, Option(description="A constant one, such as 4500k.")] = None,
    microphone: Annotated[str | None, Option(description="Its number or name, or default.")] = None,
    audio_delay: Annotated[int, Option(ge=-1000, le=5000, description="In milliseconds.")] = 0,
    threads: Annotated[
        int, Option(ge=0, description="For painting and each encoder; 0 for all.")
    ] = 0,
    host: Annotated[
        str, Option(description="Any but a loopback address needs a token.")
    ] = "127.0.0.1",
    port: Annotated[
        int | None, Option(ge=0, le=65535, description="8765, or any free one.")
    ] = None,
    recordings: Annotated[
        Path | None, Option(description="The folder that the page records to.")
    ] = None,
    duration: Annotated[str | None, Option(description="Stop after 90, 1:30 or 5m, say.")] = None,
    list_cameras: Annotated[bool, Option("--list-cameras", description="And microphones.")] = False,
    overwrite: Annotated[
        bool, Option("--overwrite", "-y", description="Replace a recording.")
    ] = False,
    as_json: Json = False,
    **options: Unpack[Options],
) -> None:
    """Paint a camera or a stream as it happens. Controls keep their values from last time."""
    if list_cameras:
        return _list_devices(as_json)
    # Late, because the web server would slow every other command's start.
    from streamer.live.outputs.targets import PAGE
    from streamer.live.running import make_looks, parse_targets, run_live
    from streamer.live.session import Plan
    from streamer.live.web.server import Server

    targets, seconds = to or [PAGE], None if duration is None else parse_duration(duration)
    if as_json and PIPE in targets:
        raise UsageError("--json and --to - cannot share stdout")
    looks = make_looks(style, {**options, "mirror": mirror})
    plan = Plan(
        source=source and with_secrets(source),
        to_page=PAGE in targets,
        config=engine_config({**options, "threads": threads}),
        recordings=(recordings or user_videos_path() / "style-streamer").expanduser(),
        size=None if size is None else parse_size(size),
        rate=None if fps is None else parse_rate(fps),
        bitrate=None if bitrate is None else parse_bitrate(bitrate),
        microphone=microphone,
        audio_delay_seconds=audio_delay / 1000,
        sinks=parse_targets(targets, source, looks, overwrite),
    )
    # A browser would inherit stdout, and write to it.
    open_browser = plan.to_page and not as_json and PIPE not in targets
    outcome = run_live(plan, looks, Server(host, port), seconds, open_browser=open_browser)
    if as_json:
        print(json.dumps(outcome.report))
    else:
        summary = "{frames} frames at {fps:.0f} fps, {dropped} dropped, {engine} {precision}"
        print(summary.format(**outcome.report), file=sys.stderr)
    if outcome.interrupted:
        sys.exit(INTERRUPTED)
    if outcome.problems:
        raise StreamerError("; ".join(outcome.problems))
