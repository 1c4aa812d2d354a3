"""Timing one method on one engine. Each runs in a process of its own, whose memory is its own."""

import logging
import math
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import torch

from calibration.metrics.timing import Timing, measure
from calibration.optimisation.canvas import Canvas, Source
from calibration.optimisation.plan import Plan
from calibration.pretrained.vgg import Vgg, random_vgg_weights
from engines.compile.probe import frames_to_inputs, pan
from engines.compile.selection import (
    NUMPY,
    REFERENCE,
    RUNTIMES,
    Candidate,
    EngineConfig,
    Wanted,
    first_that_works,
    start_stream,
)
from engines.errors import EngineError, StreamerError
from engines.layout import Layout, Pixels
from engines.networks import make_generator, stored_network
from engines.styles.catalogue import find_style
from engines.styles.file import Style
from streamer.failures import cause_of
from streamer.jobs.dispatch import stylize
from streamer.offline.bench.bare import bare_spec
from streamer.offline.bench.clips import RATE, write_clip
from streamer.offline.bench.own import Own, Runner, Size
from streamer.offline.bench.subjects import GATYS, GATYS_STEPS, SUBJECTS

NETWORK, PIPELINE = "network", "pipeline"
SMALLEST = 256, 256
LEAST_RUNS, CLIP_FRAMES, UNSETTLED_FRAMES, WINDOW = 3, 64, 6, 3
FAILURES = StreamerError, RuntimeError, MemoryError  # which end one trial, and not the bench


@dataclass(frozen=True)
class Row:
    """One timing: of a method's network alone or of the whole pipeline, at one size."""

    method: str
    engine: str
    precision: str
    part: str
    width: int
    height: int
    timing: Timing
    peak_mb: float | None
    random_weights: bool
    extrapolated: bool = False


@contextmanager
def _peak_memory() -> Iterator[list[float]]:
    """Of this process, sampled."""
    process, done, peak = psutil.Process(), threading.Event(), [0.0]

    def watch() -> None:
        while True:
            peak[0] = max(peak[0], process.memory_info().rss / 1e6)
            if done.wait(0.02):
                return

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()


def _style(method: str) -> Style:
    if (subject := SUBJECTS.get(method)) is None:
        return find_style(method)
    network = make_generator(subject.architecture, dict(subject.settings))
    stored = stored_network(subject.architecture, network, exact=True)
    return Style(method, method, "", stored, network.neutral_style().numpy())


def _network_runner(style: Style, engine: str, size: Size) -> Runner:
    """From bytes on the host to bytes on the host, so a GPU has finished when it returns."""

    def start(found: Candidate) -> Runner:
        runtime, spec = found.runtime, bare_spec(style, *size)
        stream = runtime.load(runtime.build(spec, found.precision), spec, found.precision)()
        [inputs] = frames_to_inputs(spec, pan(spec.layout, 1))
        return lambda: stream(inputs), found.precision

    return first_that_works(start, Wanted((style,), (*size, "rgb"), EngineConfig(engine)))


def _gatys_runner(engine: str, size: Size) -> Runner:
    """One step, which waits for its loss."""
    if engine not in (REFERENCE, "cuda"):
        raise EngineError("it needs gradients")
    device = torch.device("cpu" if engine == REFERENCE else engine)
    [picture] = pan(Layout(*size, "rgb"), 1)
    vgg = Vgg(random_vgg_weights(vgg19=True), device).float()
    steps = Canvas(Plan(steps=10**6, scales=1), vgg, [Source(picture[::-1].copy())]).paint(picture)
    return lambda: next(steps), "fp32"


def _scaled(row: Row, size: Size) -> Row:
    timing = row.timing.scaled(math.prod(size) / (row.width * row.height))
    return replace(
        row, width=size[0], height=size[1], timing=timing, peak_mb=None, extrapolated=True
    )


def _network_rows(
    method: str,
    start: Callable[[str, Size], Runner],
    engine: str,
    sizes: Sequence[Size],
    until: float,
) -> Iterator[Row]:
    """Smallest first. One that would not end in time is scaled by area from the last that did."""
    last, cost_per_pixel = None, 0.0
    for size in sorted(set(sizes), key=math.prod):
        area, started = math.prod(size), time.monotonic()
        if last and started + cost_per_pixel * area > until:
            yield _scaled(last, size)
        else:
            call, precision = start(engine, size)
            seconds = min(max((until - started) / len(sizes) / 6, 0), 2)
            with _peak_memory() as peak:
                timing = measure(call, seconds, LEAST_RUNS)
            cost_per_pixel = (LEAST_RUNS + 2) * timing.median / area
            timing = timing.scaled(GATYS_STEPS) if method == GATYS else timing
            last = Row(
                method,
                engine,
                precision,
                NETWORK,
                *size,
                timing,
                peak[0],
                method in SUBJECTS,
                method == GATYS,
            )
            yield last


def _pipeline_row(style: Style, network: Row, clip: Path) -> Row:
    """The time between frames as they leave `stylize`, which overlaps its stages."""
    stamps: list[float] = []
    at_working_size = network.timing.median * 640 * 360 / (network.width * network.height)
    frames = np.clip(1 / at_working_size, 2 * UNSETTLED_FRAMES + WINDOW + LEAST_RUNS, CLIP_FRAMES)
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "painted.mp4")
        frame: tuple[int, int, Pixels] = network.width, network.height, "yuv420"
        start_stream(Wanted((style,), frame, EngineConfig(network.engine)))
        with _peak_memory() as peak:
            report = stylize(
                clip,
                output,
                style,
                engine=network.engine,
                duration=int(frames) / RATE,
                jobs=1,
                progress=lambda *_: stamps.append(time.perf_counter()),
            )
    settled = np.array(stamps[UNSETTLED_FRAMES:-UNSETTLED_FRAMES])
    timing = Timing.of((settled[WINDOW:] - settled[:-WINDOW]) / WINDOW)
    return replace(
        network,
        part=PIPELINE,
        precision=report.precision,
        timing=timing,
        peak_mb=peak[0],
        extrapolated=False,
    )


def run_trial(
    method: str, engine: str, sizes: Sequence[Size], seconds: float, clips: Path | None
) -> list[Row]:
    """With a folder for `clips`, the pipeline is timed too."""
    logging.disable(logging.WARNING)  # each row names its precision
    until = time.monotonic() + seconds
    style = None if method == GATYS else _style(method)
    start = partial(_network_runner, style) if style else _gatys_runner
    timed = _network_rows(
        method, start, engine, [*sizes, min(SMALLEST, *sizes, key=math.prod)], until
    )
    rows = [row for row in timed if (row.width, row.height) in sizes]
    for row in rows[:] if style and clips else ():
        assert style and clips
        if not (clip := clips / f"{row.width}x{row.height}.mp4").exists():
            write_clip(clip, row.width, row.height, CLIP_FRAMES)
        rows.append(_pipeline_row(style, row, clip))
    return rows


def failure(method: str, engine: str, error: Exception, where: str = "") -> str:
    """The report's note on what was not timed."""
    cause = cause_of(error).removeprefix(f"{engine}: ")
    return f"{method} was not timed on {engine}{where}: {cause}"


def run_own_trial(
    own: Own, engine: str, sizes: Sequence[Size], seconds: float
) -> tuple[list[Row], list[str]]:
    """The rows and any notes. A size at which it fails keeps the smaller ones."""
    rows, until = list[Row](), time.monotonic() + seconds
    timed = [own.fixed_size] if own.fixed_size else sorted(sizes, key=math.prod)
    try:
        for row in _network_rows(own.name, own.runner, engine, timed, until):
            rows.append(row)
    except FAILURES as error:
        where = " at {}×{} or above".format(*timed[len(rows)]) if rows else ""
        return rows, [failure(own.name, engine, error, where)]
    if not own.fixed_size:
        return rows, []
    rows += [_scaled(rows[0], size) for size in sizes if size != own.fixed_size]
    return rows, ["{} takes only {}×{}".format(own.name, *own.fixed_size)]


def working_engines() -> dict[str, str]:
    """Each with its library and device."""
    found = {}
    for name, kind in RUNTIMES.items():
        with suppress(EngineError):
            # NumPy's time would be that of starting a process.
            if name != NUMPY and not (runtime := kind()).obstacle:
                found[name] = f"{runtime.library} on {runtime.device}"
    return found
