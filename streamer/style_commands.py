"""The commands that list and make styles."""

import json
import math
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from engines.catalogue import built_in_styles
from engines.errors import UsageError
from streamer.options import Json, Overwrite, expanded, interruptible

if TYPE_CHECKING:
    from streamer.training import Made

DEFAULT_MINUTES = 5
UNLIMITED_STEPS = 10**9

Output = Annotated[Path, Option("--output", "-o", metavar="STYLE", help="Ends in .safetensors.")]


def styles(as_json: Json = False) -> None:
    """List the built-in styles."""
    found = built_in_styles().values()
    if as_json:
        print(json.dumps([{"name": s.name, "family": s.family, "credit": s.credit} for s in found]))
    else:
        for style in found:
            print(f"{style.name:<18}{style.family:<10}{style.credit}")


def _tell(made: "Made", as_json: bool) -> None:
    if as_json:
        print(json.dumps(asdict(made), default=str))
    else:
        steps = f", after {made.steps} steps" if made.steps else ""
        names = ", ".join(made.styles) or f"use it as {made.output}#PAINTING"
        print(f"{made.output}: {names}{steps}", file=sys.stderr)


@interruptible()
def train(
    output: Output,
    paintings: Annotated[list[Path] | None, Argument(metavar="PAINTING_OR_FOLDER...")] = None,
    method: Annotated[str, Option(help="cin, adain, mgan, cyclegan, or one in the docs.")] = "cin",
    content: Annotated[Path | None, Option(help="Photographs in a folder, or a video.")] = None,
    minutes: Annotated[
        float | None, Option(help=f"Of training; {DEFAULT_MINUTES} by default.")
    ] = None,
    steps: Annotated[int | None, Option(min=1, help="Instead, for a repeatable run.")] = None,
    seed: Annotated[int, Option(min=0, max=2**32)] = 0,
    teacher: Annotated[str | None, Option("--from", help="A slower style to imitate.")] = None,
    add_to: Annotated[str | None, Option(help="A style file, or a built-in name.")] = None,
    settings: Annotated[list[str] | None, Option("--set", help="Like short_side=600.")] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Make a style from your own paintings."""
    if minutes is not None and not minutes > 0:
        raise UsageError(f"minutes must be above 0, not {minutes:g}")
    from streamer.training import parse_settings, train_style  # late, as it needs torch

    run = {"method": method.lower(), "seed": seed, "steps": steps or UNLIMITED_STEPS}
    run["minutes"] = minutes or (math.inf if steps else DEFAULT_MINUTES)
    made = train_style(
        expanded(paintings),
        output.expanduser(),
        run | parse_settings(settings or []),
        content=content and content.expanduser(),
        teacher=teacher,
        add_to=add_to,
        overwrite=overwrite,
    )
    _tell(made, as_json)


def import_(
    checkpoints: Annotated[list[Path], Argument(metavar="CHECKPOINT...")],
    output: Output,
    painting: Annotated[
        list[Path] | None, Option(help="For AdaIN or MicroAST. Repeatable.")
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Turn another project's checkpoint into a style file."""
    from streamer.training import import_style

    made = import_style(expanded(checkpoints), output.expanduser(), expanded(painting), overwrite)
    _tell(made, as_json)
