"""What several commands share."""

import json
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from functools import wraps
from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from engines.compile.selection import AUTO, PRECISIONS, RUNTIMES
from engines.errors import INTERRUPTED, StreamerError
from streamer.reports import Report

Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
STYLE_HELP = "A name from `streamer styles`, a painting, a file, or a blend: udnie:0.7,mosaic:0.3."
Overwrite = Annotated[bool, Option("--overwrite", "-y", help="Replace the output.")]
Only = Annotated[
    str | None, Option(help="Paint only the person, background, clothes, or a mask's white part.")
]
BackgroundStyle = Annotated[
    str | None, Option(help="Another style, for behind the person or mask.")
]
Brush = Annotated[float, Option(help="The size of the strokes, from 0.5, fine, to 2, bold.")]
Quality = Annotated[str, Option(help=f"fast, best, or {AUTO}: best for a GPU or a still.")]
Seed = Annotated[int, Option(min=0, max=2**32)]
Steps = Annotated[int | None, Option(min=1, help="Instead of minutes, for a repeatable run.")]
Small = Annotated[bool, Option("--small", help="A published method, sized for a CPU.")]
Assignments = Annotated[list[str] | None, Option("--set", help="Like short_side=600.")]
EngineName = Annotated[str, Option(help=f"{AUTO}, {', '.join(RUNTIMES)}.")]
Precision = Annotated[str, Option(help=f"{AUTO}, {', '.join(PRECISIONS)}.")]


def show_figures(figures: Mapping[str, object], as_json: bool) -> None:
    if as_json:
        print(json.dumps(figures))
        return
    for name, value in figures.items():
        print(f"{name:<20}{value:.4g}" if isinstance(value, float) else f"{name:<20}{value}")


def show_report(report: Report, as_json: bool) -> None:
    if as_json:
        print(json.dumps(asdict(report) | {"fps": report.fps}, default=str))
    else:
        count = f"{report.frames} frames at {report.fps:.0f} fps, " if report.frames > 1 else ""
        how = f"{report.engine} {report.precision}"
        files = "" if report.files == 1 else f"{report.files} files, "
        line = f"{report.output}: {files}{count}{report.seconds:.1f} s, {how}"
        print(line.strip(", "), file=sys.stderr)
    if report.failures:
        raise StreamerError(f"files that could not be painted: {len(report.failures)}")


def command(app: Typer, function: Callable[..., None], name: str | None = None) -> None:
    """Add it, with Ctrl-C handled, and `~` expanded, as a shell does not after `--option=`."""

    def expanded(value: object) -> object:
        if isinstance(value, list):
            return list(map(expanded, value))
        return Path(os.path.expanduser(value)) if isinstance(value, Path) else value  # noqa: PTH111 (it never raises)

    @wraps(function)
    def run(**options: object) -> None:
        with interruptible():
            function(**{key: expanded(value) for key, value in options.items()})

    app.command(name)(run)


@contextmanager
def interruptible() -> Iterator[None]:
    """Typer would drop what the interrupt has to say."""
    try:
        yield
    except KeyboardInterrupt as interrupt:
        print(": ".join(["interrupted", *interrupt.args]), file=sys.stderr)
        sys.exit(INTERRUPTED)
