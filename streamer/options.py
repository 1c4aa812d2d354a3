"""What several commands share."""

from typing import Annotated

from typer import Option

from engines.selection import AUTO, PRECISIONS, RUNTIMES

INTERRUPTED = 130

Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
STYLE_HELP = "A name from `streamer styles`, a file, or a blend such as udnie:0.7,mosaic:0.3."
Brush = Annotated[float, Option(help="The size of the strokes, from 0.5, fine, to 2, bold.")]
Quality = Annotated[str, Option(help=f"fast, best, or {AUTO}: best for a GPU or a still.")]
EngineName = Annotated[str, Option(help=f"{AUTO}, {', '.join(RUNTIMES)}.")]
Precision = Annotated[str, Option(help=f"{AUTO}, {', '.join(PRECISIONS)}.")]
