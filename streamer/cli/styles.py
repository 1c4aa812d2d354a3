"""The commands that list and make styles."""

import json
import math
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from engines.errors import UsageError
from engines.styles.catalogue import built_in_styles
from engines.styles.own import own_styles
from streamer.cli.options import Assignments, Json, Overwrite, Seed, Small, Steps

if TYPE_CHECKING:
    from streamer.offline.training import Made

DEFAULT_MINUTES, PAIR_MINUTES = 5, 1.5
UNLIMITED_STEPS = 10**9

Output = Annotated[
    Path, Option("--output", "-o", metavar="STYLE", description="Ends in .safetensors.")
]


def styles(as_json: Json = False) -> None:
    """List the built-in styles, and those that the studio keeps for you."""
    found = [(s.name, s.family, s.credit) for s in built_in_styles().values()]
    found += [(name, "own", str(path)) for name, path in own_styles().items()]
    if as_json:
        print(json.dumps([dict(zip(("name", "family", "credit"), s, strict=True)) for s in found]))
    else:
        for name, family, credit in found:
            print(f"{name:<17} {family:<10}{credit}")


def _tell(made: "Made", as_json: bool) -> None:
    if as_json:
        print(json.dumps(asdict(made), default=str))
    else:
        steps = f", after {made.steps} steps" if made.steps else ""
        names = ", ".join(made.styles) or f"use it as {made.output}#PAINTING"
        print(f"{made.output}: {names}{steps}", file=sys.stderr)


def training_settings(
    minutes: float | None,
    steps: int | None,
    seed: int,
    assignments: list[str] | None,
    usual_minutes: float,
) -> dict[str, Any]:
    """The recipe's settings, from the options that the training commands share."""
    if minutes is not None and not minutes > 0:
        raise UsageError(f"minutes must be above 0, not {minutes:g}")
    from streamer.offline.training import parse_settings

    length = {
        "steps": steps or UNLIMITED_STEPS,
        "minutes": minutes or (math.inf if steps else usual_minutes),
    }
    return {"seed": seed, **length} | parse_settings(assignments or [])


def train(
    output: Output,
    paintings: Annotated[list[Path] | None, Argument(metavar="PAINTING_OR_FOLDER...")] = None,
    pair: Annotated[
        list[Path] | None,
        Option(
            metavar="PHOTO PAINTED",
            description="A photograph, and how you repainted it. Repeatable.",
        ),
    ] = None,
    method: Annotated[
        str, Option(description="cin, adain, mgan, cyclegan, or one in the docs.")
    ] = "cin",
    content: Annotated[
        Path | None, Option(description="Photographs in a folder, or a video.")
    ] = None,
    minutes: Annotated[
        float | None,
        Option(
            description=f"Of training; {DEFAULT_MINUTES} by default, or {PAIR_MINUTES} for pairs."
        ),
    ] = None,
    steps: Steps = None,
    seed: Seed = 0,
    teacher: Annotated[
        str | None, Option("--from", description="A slower style to imitate.")
    ] = None,
    add_to: Annotated[str | None, Option(description="A style file, or a built-in name.")] = None,
    small: Small = False,
    assignments: Assignments = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Make a style from your own paintings."""
    if pair:
        # Typer cannot repeat an option of two values, so each second one arrives as an argument.
        if len(pair) != len(paintings or []):
            raise UsageError("each --pair takes a photograph and then its repainting")
        if content or teacher or add_to or small or method not in ("cin", "pairs"):
            raise UsageError("--pair takes no --method, --content, --from, --add-to or --small")
        from streamer.offline.pairs import train_pairs  # late, as it needs torch

        settings = training_settings(minutes, steps, seed, assignments, PAIR_MINUTES)
        files = list(zip(pair, paintings or [], strict=True))
        _tell(train_pairs(files, output, settings, overwrite), as_json)
        return
    from streamer.offline.training import train_style

    made = train_style(
        paintings or [],
        output,
        {"method": method.lower()}
        | training_settings(minutes, steps, seed, assignments, DEFAULT_MINUTES),
        content=content,
        teacher=teacher,
        add_to=add_to,
        small=small,
        overwrite=overwrite,
    )
    _tell(made, as_json)


def import_(
    checkpoints: Annotated[list[Path], Argument(metavar="CHECKPOINT...")],
    output: Output,
    painting: Annotated[
        list[Path] | None, Option(description="For AdaIN or MicroAST. Repeatable.")
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Turn another project's checkpoint into a style file."""
    from streamer.offline.training import import_style

    made = import_style(checkpoints, output, painting or [], overwrite)
    _tell(made, as_json)
