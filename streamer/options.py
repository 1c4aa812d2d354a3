"""What several commands share."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from engines.selection import AUTO, PRECISIONS, RUNTIMES

INTERRUPTED = 130
DEMO_CLIP = Path(__file__).parent / "live" / "demo.mp4"

Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
STYLE_HELP = "A name from `streamer styles`, a painting, a file, or a blend: udnie:0.7,mosaic:0.3."
Overwrite = Annotated[bool, Option("--overwrite", "-y", help="Replace the output.")]
Only = Annotated[
    str | None, Option(help="Paint only the person, the background, or a mask file's white part.")
]
BackgroundStyle = Annotated[
    str | None, Option(help="Another style, for behind the person or mask.")
]
Brush = Annotated[float, Option(help="The size of the strokes, from 0.5, fine, to 2, bold.")]
Quality = Annotated[str, Option(help=f"fast, best, or {AUTO}: best for a GPU or a still.")]
EngineName = Annotated[str, Option(help=f"{AUTO}, {', '.join(RUNTIMES)}.")]
Precision = Annotated[str, Option(help=f"{AUTO}, {', '.join(PRECISIONS)}.")]


def expanded(paths: list[Path] | None) -> list[Path]:
    return [path.expanduser() for path in paths or ()]


@contextmanager
def interruptible() -> Iterator[None]:
    """Typer would drop what the interrupt has to say."""
    try:
        yield
    except KeyboardInterrupt as interrupt:
        print(": ".join(["interrupted", *interrupt.args]), file=sys.stderr)
        raise Exit(INTERRUPTED) from None
