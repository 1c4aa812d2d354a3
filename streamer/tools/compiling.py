"""`streamer compile`: building an engine before it is needed."""

from dataclasses import dataclass, replace
from pathlib import Path

from engines.compile.selection import Candidate, EngineConfig, first_that_works
from engines.errors import EngineError, StreamerError
from engines.files import write_whole
from engines.layout import Pixels
from engines.styles.encoding import encoder_of
from engines.styles.file import Style
from streamer.failures import explained
from streamer.storage.inputs import Inputs


@dataclass(frozen=True)
class Compiled:
    engine: str
    precision: str
    quality: str
    path: Path
    unchecked_because: str | None


def _build(candidate: Candidate) -> Candidate:
    if not candidate.runtime.compiles:
        raise EngineError("it has nothing to compile ahead of time")
    if candidate.runtime.obstacle:
        candidate.build()
    else:
        candidate.checked_engine()
    return candidate


def compile_engine(
    style: Style,
    frame: tuple[int, int, Pixels],
    config: EngineConfig,
    onnx: Path | None,
    overwrite: bool,
) -> Compiled:
    if onnx:
        Inputs(*style.files).check_output(onnx, overwrite)
    if style.network.painting_side:
        encoder_of(style)
    built = first_that_works(_build, style, frame, config)
    if not built.path.is_file():
        raise StreamerError(f"the engine could not be kept in {built.path.parent}")
    if onnx:
        graph = built.runtime.onnx(style, replace(built.layout, reuses=False), built.precision)
        with explained(f"cannot write {onnx}"):
            write_whole(onnx, graph)
    quality = built.layout.quality
    return Compiled(built.name, built.precision, quality, built.path, built.runtime.obstacle)
