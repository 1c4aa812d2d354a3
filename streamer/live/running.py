"""From the command's options to a finished session's report."""

import math
import sys
import threading
import time
import webbrowser
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2

from engines.styles.catalogue import built_in_styles, existing_file, find_style
from engines.styles.own import own_styles
from streamer.live.look import Look, Looks, settings_path
from streamer.live.menu import Menu
from streamer.live.network.addresses import with_secrets
from streamer.live.outputs.targets import PAGE, Sink, parse_target
from streamer.live.session import LiveSession, Plan
from streamer.live.web.server import Server
from streamer.media.reading.samples import DEMO_CLIP
from streamer.regions import find_region
from streamer.storage.inputs import Inputs


@dataclass(frozen=True)
class Outcome:
    """How a live session ended: the figures for `--json`, and what went wrong."""

    report: dict[str, Any]
    problems: list[str]
    interrupted: bool


def parse_targets(
    texts: list[str], source: str | None, looks: Looks, overwrite: bool
) -> list[Sink]:
    """The sinks for all the `--to` options, each once. The page needs none."""
    inputs = Inputs(existing_file(source or ""), DEMO_CLIP, *looks.menu.files)
    unique = {Path(text).expanduser().resolve(): text for text in map(with_secrets, texts)}
    return [parse_target(text, inputs, overwrite) for text in unique.values() if text != PAGE]


def make_looks(style: str | None, options: dict[str, Any]) -> Looks:
    """Options that were not given keep their values from the last session."""
    menu = dict(built_in_styles())

    def offer(wanted: str) -> str:
        chosen, own = find_style(wanted), own_styles()
        if own.get(chosen.name) in chosen.files:  # the menu has it already
            return chosen.name
        clashes = menu.get(chosen.name, chosen) is not chosen or chosen.name in own
        name = f"{chosen.name} (file)" if clashes else chosen.name
        menu[name] = chosen
        return name

    given = {k: v for k, v in options.items() if k in Look.model_fields and v is not None}
    only, background_style = options.get("only"), options.get("background_style")
    if style is not None:
        given |= {"style": offer(style), "blend_with": None}
    if region := find_region(only, two_styles=background_style is not None):
        given["only"] = region.name
        given["background_style"] = background_style and offer(background_style)
    return Looks(Menu(menu, region), settings_path(), given)


def run_live(
    plan: Plan, looks: Looks, server: Server, seconds: float | None, *, open_browser: bool
) -> Outcome:
    """Claim the output files, and run a session for so many seconds or until Ctrl-C."""
    with ExitStack() as claims:
        for sink in plan.sinks:
            if sink.destination:
                claims.enter_context(sink.destination.claimed())
        return _run(plan, looks, server, seconds, open_browser)


def _run(
    plan: Plan, looks: Looks, server: Server, seconds: float | None, open_browser: bool
) -> Outcome:
    if plan.config.threads:
        cv2.setNumThreads(plan.config.threads)
    session, interrupted = LiveSession(plan, looks), False
    try:
        with server.serving(session):
            print(f"The studio is at {server.shown_url}", file=sys.stderr, flush=True)
            if open_browser:
                threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
            session.start()
            started = time.monotonic()
            try:
                session.run(math.inf if seconds is None else seconds)
            finally:
                seconds = time.monotonic() - started
    except KeyboardInterrupt:
        interrupted = True
    finally:
        problems = session.close()
    meter, engine = session.meter, session.painter.engine
    if not meter.frames:
        problems = ["nothing was painted", *session.state()["problems"]]
    report = {
        "frames": meter.frames,
        "seconds": seconds,
        "fps": meter.frames / seconds if seconds else 0,
        "engine": engine.name,
        "precision": engine.precision,
        "quality": engine.layout.quality,
        "dropped": meter.dropped,
        "latency_ms": meter.latency_ms(),
    }
    return Outcome(report, problems, interrupted)
