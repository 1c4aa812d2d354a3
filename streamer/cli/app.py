"""The `streamer` command."""

import json
import logging
import sys
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Unpack

import typer
from typer import Argument, Option

from engines.compile.cache import cache_folder
from engines.errors import (
    FULL_INSTALL,
    INTERRUPTED,
    LEFT_OUT_OF_LIGHT_INSTALL,
    StreamerError,
    UsageError,
)
from engines.layout import Pixels
from engines.styles.catalogue import DEFAULT_STYLE
from streamer.cli import editing, research, styles, tools
from streamer.cli.live import live
from streamer.cli.options import (
    STYLE_HELP,
    Brush,
    Json,
    Overwrite,
    Seed,
    command,
    show_report,
)
from streamer.cli.progress import progress_bar
from streamer.exemplars.keys import split_keyframes
from streamer.failures import without_secrets
from streamer.jobs import dispatch
from streamer.jobs.piping import PIPE
from streamer.media.containers import PIPE_FORMATS
from streamer.media.writing.encoders import DEFAULT_CRF, USERS_CODECS
from streamer.settings import EngineOptions, ExportOptions, Options, make_settings
from streamer.sizes import parse_size
from streamer.tools.compiling import compile_engine
from streamer.tools.doctor import examine
from streamer.tools.exporting import export_style
from streamer.tools.textures import paint_texture

app = typer.Typer(
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(version("style-streamer"))
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, Option("--version", callback=_show_version, description="Show the version.")
    ] = False,
) -> None:
    """Turn video into moving paintings, in real time."""


def stylize(
    source: Annotated[
        str,
        Argument(
            metavar="INPUT", description="A video, a picture, frames/%04d.png, a folder or -."
        ),
    ],
    output: Annotated[
        str,
        Argument(
            metavar="OUTPUT",
            description="Ends in .mp4, .mov, .mkv, .webm, .gif, .png, .jpg...; or -.",
        ),
    ],
    style: Annotated[str, Option(description=STYLE_HELP)] = DEFAULT_STYLE,
    keyframe: Annotated[
        list[str] | None,
        Option(metavar="TIME=PICTURE", description="A frame that you painted. Repeatable."),
    ] = None,
    cues: Annotated[Path | None, Option(description="A CSV of times and their styles.")] = None,
    alpha: Annotated[
        bool, Option("--alpha", description="Paint it all, with --only's region as alpha.")
    ] = False,
    matte: Annotated[
        bool, Option("--matte", description="Write --only's region, white on black.")
    ] = False,
    size: Annotated[str | None, Option(description="Scale to 720p, say, or to fit in WxH.")] = None,
    start: Annotated[str, Option(description="Like 90, 1:30.5, 5m, 48f or 00:00:02:12.")] = "0",
    duration: Annotated[str | None, Option(description="Paint only so long.")] = None,
    fps: Annotated[str | None, Option(description="Of numbered frames; 25 by default.")] = None,
    codec: Annotated[str | None, Option(description=f"{', '.join(USERS_CODECS)}.")] = None,
    pipe_format: Annotated[
        str | None, Option("--format", description=f"For the output -: {', '.join(PIPE_FORMATS)}.")
    ] = None,
    crf: Annotated[int, Option(description="Quality: lower is better, 0 lossless.")] = DEFAULT_CRF,
    keep_location: Annotated[
        bool, Option("--keep-location", description="Copy where it was shot.")
    ] = False,
    parts: Annotated[
        int, Option("--jobs", ge=0, description="Parts to paint at once; 0 chooses.")
    ] = 0,
    cluster: Annotated[
        str | None, Option(metavar="ADDRESS", description="Paint on this Dask scheduler's workers.")
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
    **options: Unpack[Options],
) -> None:
    """Paint a video, a picture, or a folder of them."""
    if as_json and output == PIPE:
        raise UsageError(f"--json and {PIPE} cannot share stdout")
    with progress_bar() as progress:
        report = dispatch.stylize(
            source,
            output,
            style,
            keyframes=split_keyframes(keyframe or []),
            cues=cues,
            alpha=alpha,
            matte=matte,
            size=size,
            start=start,
            duration=duration,
            fps=fps,
            codec=codec,
            format=pipe_format,
            crf=crf,
            keep_location=keep_location,
            jobs=parts,
            cluster=cluster,
            overwrite=overwrite,
            progress=progress,
            **options,
        )
    show_report(report, as_json)


def compile_(
    style: Annotated[str, Argument(metavar="STYLE", description=STYLE_HELP)] = DEFAULT_STYLE,
    size: Annotated[
        str, Option(description="The frames' size: WxH, or 720p for 1280x720.")
    ] = "720p",
    rgb: Annotated[
        bool, Option("--rgb", description="For arrays and stills, not for video.")
    ] = False,
    onnx: Annotated[Path | None, Option(description="Also write the step to this file.")] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
    **options: Unpack[EngineOptions],
) -> None:
    """Build an engine ahead of time. One serves all the styles of a network."""
    frame = parse_size(size)
    pixels: Pixels = "rgb" if rgb else "yuv420"
    settings, shape = make_settings(style, options), (frame.width, frame.height, pixels)
    built = compile_engine(settings, shape, onnx, overwrite)
    if as_json:
        print(json.dumps(asdict(built), default=str))
    else:
        state = f"unchecked, as {built.unchecked_because}" if built.unchecked_because else "checked"
        print(
            f"{built.path}: {built.engine} {built.precision} {built.quality}, {state}",
            file=sys.stderr,
        )


def export(
    style: Annotated[str, Argument(metavar="STYLE", description=STYLE_HELP)],
    output: Annotated[Path, Option("--output", "-o", description="Ends in .onnx.")],
    size: Annotated[str, Option(description="The frames' size: WxH, or 720p.")] = "640x360",
    overwrite: Overwrite = False,
    **options: Unpack[ExportOptions],
) -> None:
    """Write a style as one ONNX model, for your own programs."""
    frame = parse_size(size)
    export_style(make_settings(style, options), (frame.width, frame.height), output, overwrite)


def texture(
    output: Annotated[Path, Argument(metavar="OUTPUT", description="Ends in .png, .jpg or .webp.")],
    style: Annotated[str, Option(description=STYLE_HELP)] = DEFAULT_STYLE,
    size: Annotated[str, Option(description="WxH, or 720p for 1280x720.")] = "720p",
    brush: Brush = 1.0,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Paint a style with no scene in it, from noise."""
    frame, settings = (
        parse_size(size),
        make_settings(style, {"brush": brush}),
    )
    paint_texture(output, settings, (frame.width, frame.height), seed, overwrite)


def doctor() -> None:
    """List the engines and encoders, and how to get those that are missing."""
    for finding in examine():
        state = "ok" if finding.works else "missing"
        print(f"{finding.kind:<9}{finding.name:<16}{state:<9}{finding.detail}")
    print(f"Compiled engines are cached in {cache_folder()}")


for _function in (
    stylize,
    live,
    editing.preview,
    editing.shots,
    styles.styles,
    styles.train,
    styles.import_,
    texture,
    research.optimize,
    research.bench,
    research.evaluate,
    research.scene,
    research.compare,
    tools.garment,
    tools.doodle,
    compile_,
    export,
    doctor,
):
    command(app, _function, _function.__name__.rstrip("_"))
app.add_typer(tools.learn, name="learn")


def _failed(message: str, status: int) -> int:
    print("error:", *without_secrets(message).splitlines(), file=sys.stderr)
    return status


def run() -> int:
    """Run the command line, and return the exit status."""
    logging.basicConfig(format="%(message)s")
    if sys.stderr.isatty():
        logging.getLogger("engines").setLevel(logging.INFO)
    try:
        status = app(sys.argv[1:] or ["--help"], prog_name="streamer", standalone_mode=False)
    except SystemExit as ending:
        return int(ending.code or 0)
    except typer.TyperException as error:
        return _failed(f"{error.format_message()} (see --help)", 2)
    except StreamerError as error:
        return _failed(str(error), 2 if isinstance(error, UsageError) else 1)
    except ModuleNotFoundError as error:
        if error.name not in LEFT_OUT_OF_LIGHT_INSTALL:
            raise
        return _failed(f"this needs {error.name}: {FULL_INSTALL}", 1)
    if status == INTERRUPTED:  # Typer's silent answer to a Ctrl-C outside our commands
        raise KeyboardInterrupt
    return status or 0
