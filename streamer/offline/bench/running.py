"""Sharing the bench's time among its trials, and writing what they found."""

import json
import multiprocessing
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import Any

import cv2
from tqdm import tqdm

from engines.compile.selection import AUTO, EngineConfig
from engines.errors import EngineError, StreamerError, UsageError
from engines.files import write_whole
from engines.styles.catalogue import existing_file, find_style
from streamer.failures import cause_of, explained
from streamer.offline.bench import report, trials
from streamer.offline.bench.findings import findings
from streamer.offline.bench.subjects import (
    OTHER_NAMES,
    OWN_STYLES,
    PUBLISHED_SIDES,
    SOURCES,
    SUBJECTS,
)
from streamer.sizes import parse_size
from streamer.storage.inputs import Inputs

USUAL_SIZES = "256", "512", "1024", "720p", "1080p"
FILES = "bench.json", "bench.csv", "bench.md", "bench.png"
LEAST_SIDE = 64


def _size(text: str) -> trials.Size:
    side = text.strip().removesuffix("²")
    size = parse_size(f"{side}x{side}" if side.isdecimal() else text)
    if min(size.width, size.height) < LEAST_SIDE:
        raise UsageError(f"the bench needs sides of at least {LEAST_SIDE}, not '{text}'")
    return round(size.width / 8) * 8, round(size.height / 8) * 8


def _method(text: str) -> str:
    if (name := OTHER_NAMES.get(text.lower(), text.lower())) in SUBJECTS:
        return name
    try:
        find_style(text)
    except UsageError as error:
        raise UsageError(f"{error}; or a method: {', '.join(SUBJECTS)}") from error
    return text


def _engines(wanted: Sequence[str]) -> dict[str, str]:
    working = trials.working_engines()
    for name in wanted:
        if EngineConfig(name).engine not in (AUTO, *working):
            raise EngineError(f"the {name} engine does not work here: see streamer doctor")
    names = [next(iter(working)) if name == AUTO else name for name in wanted]
    return {name: working[name] for name in names or working}


def _context() -> Any:
    """Where it can, a server imports torch once, and each trial is forked from it."""
    if "forkserver" not in multiprocessing.get_all_start_methods():
        return multiprocessing.get_context("spawn")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([trials.__name__, "engines.compile.export"])
    return context


def run_bench(
    methods: Sequence[str],
    sizes: Sequence[str],
    engines: Sequence[str],
    minutes: float,
    folder: Path | None,
    overwrite: bool,
) -> tuple[dict[str, Any], str]:
    """The results, and the same as Markdown."""
    until, folder = (
        time.monotonic() + minutes * 60,
        folder or Path(time.strftime("bench-%Y%m%d-%H%M%S")),
    )
    chosen = list(dict.fromkeys(map(_method, methods))) or [*OWN_STYLES, *SUBJECTS]
    frames, present = list(dict.fromkeys(map(_size, sizes or USUAL_SIZES))), _engines(engines)
    with explained(f"cannot write {folder}"):
        folder.mkdir(parents=True, exist_ok=True)
    styles = (existing_file(part) for method in methods for part in (method, *method.split("#")))
    inputs = Inputs(*styles)
    for name in FILES:
        inputs.check_output(folder / name, overwrite)

    rows, notes = [], [f"{name}: {made_by}" for name, made_by in present.items()]
    notes.append(f"{cv2.getNumberOfCPUs()} cores")
    pending = [(method, engine) for method in chosen for engine in present]
    with tempfile.TemporaryDirectory() as clips:
        for number, (method, engine) in enumerate(bar := tqdm(pending, disable=None, leave=False)):
            bar.set_description(f"{method} on {engine}")
            seconds = (until - time.monotonic()) / (len(pending) - number)
            # A published method's pipeline takes long to compile, so it is timed only by name.
            with_pipeline = Path(clips) if methods or method in OWN_STYLES else None
            with ProcessPoolExecutor(1, _context()) as pool:
                try:
                    rows += pool.submit(
                        trials.run_trial, method, engine, frames, seconds, with_pipeline
                    ).result()
                except (StreamerError, RuntimeError, MemoryError) as error:
                    cause = cause_of(error).removeprefix(f"{engine}: ")
                    notes.append(f"{method} was not timed on {engine}: {cause}")
    if not rows:
        raise StreamerError(notes[-1])

    verdicts = findings(rows)
    results = {
        "rows": list(map(report.flat, rows)),
        "published": {
            "sides": PUBLISHED_SIDES,
            "sources": SOURCES,
            "seconds": {m: report.published(m) for m in chosen},
        },
        "findings": list(map(asdict, verdicts)),
        "notes": notes,
        "folder": str(folder),
    }
    text = report.as_markdown(rows, verdicts, notes)
    contents = (
        json.dumps(results, indent=1).encode(),
        report.as_csv(rows),
        f"{text}\n".encode(),
        report.as_chart(rows),
    )
    with explained(f"cannot write {folder}"):
        for name, content in zip(FILES, contents, strict=True):
            write_whole(folder / name, content)
    return results, f"{text}\n\nJSON, CSV, Markdown and a chart are in {folder}"
