"""What several commands share."""

import json
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, get_args, get_type_hints

from typer import Option, Typer

from engines.compile.selection import EngineConfig
from engines.errors import INTERRUPTED, StreamerError
from engines.step.controls import Controls
from streamer.reports import Report
from streamer.settings import Options

HELP = {k: v.__metadata__[0] for k, v in get_type_hints(Options, include_extras=True).items()}
DEFAULTS = vars(Controls()) | vars(EngineConfig())

Json = Annotated[bool, Option("--json", description="Print the result as JSON.")]
STYLE_HELP = "A name from `streamer styles`, a painting, a file, or a blend: udnie:0.7,mosaic:0.3."
Overwrite = Annotated[bool, Option("--overwrite", "-y", description="Replace the output.")]
Brush = Annotated[float, Option(description=HELP["brush"])]
Seed = Annotated[int, Option(ge=0, le=2**32)]
Steps = Annotated[int | None, Option(ge=1, description="Instead of minutes, for a repeatable run.")]
Small = Annotated[bool, Option("--small", description="A published method, sized for a CPU.")]
Assignments = Annotated[list[str] | None, Option("--set", description="Like short_side=600.")]


def show_figures(figures: Mapping[str, object], as_json: bool) -> None:
    """Print them on stdout, as a table or as one JSON object."""
    if as_json:
        print(json.dumps(figures))
        return
    for name, value in figures.items():
        print(f"{name:<20}{value:.4g}" if isinstance(value, float) else f"{name:<20}{value}")


def show_report(report: Report, as_json: bool) -> None:
    """Print a run's summary on stderr, or as JSON on stdout. Raises if any file failed."""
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


def _spelt_out(parameter: Parameter) -> Iterator[Parameter]:
    """Itself; or for `**options: Unpack[Options]`, an option for each, None unless given."""
    if parameter.kind != Parameter.VAR_KEYWORD:
        yield parameter
        return
    for name in get_type_hints(*get_args(parameter.annotation)):
        usual = DEFAULTS.get(name)
        option = Option(description=HELP[name] + (f"  [default: {usual}]" if usual else ""))
        kind = Annotated[(str if usual is None else type(usual)) | None, option]  # type: ignore[valid-type]
        yield Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=kind)


def command(app: Typer, function: Callable[..., None], name: str | None = None) -> None:
    """Add it, with Ctrl-C handled, and `~` expanded, as a shell does not after `--option=`."""

    def expanded(value: object) -> object:
        if isinstance(value, list):
            return list(map(expanded, value))
        return Path(os.path.expanduser(value)) if isinstance(value, Path) else value  # noqa: PTH111 (it never raises)

    own = signature(function)

    @wraps(function)
    def run(**options: object) -> None:
        given = {k: v for k, v in options.items() if k in own.parameters or v is not None}
        with interruptible():
            function(**{key: expanded(value) for key, value in given.items()})

    parameters = [each for parameter in own.parameters.values() for each in _spelt_out(parameter)]
    run.__signature__ = own.replace(parameters=parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    app.command(name)(run)


@contextmanager
def interruptible() -> Iterator[None]:
    """Typer would drop what the interrupt has to say."""
    try:
        yield
    except KeyboardInterrupt as interrupt:
        print(": ".join(["interrupted", *interrupt.args]), file=sys.stderr)
        sys.exit(INTERRUPTED)
