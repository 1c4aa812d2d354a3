"""What works on this machine, and how to get what does not."""

from collections.abc import Iterator
from dataclasses import dataclass

import av
from PIL import features

from engines.errors import EngineError
from engines.selection import RUNTIMES
from streamer.media import segments, sound

PYAV_ADVICE = (
    "this PyAV's FFmpeg lacks it; `pip install --force-reinstall --only-binary av 'av<19'`"
)
PILLOW_ADVICE = "this Pillow lacks it; `pip install --force-reinstall --only-binary pillow pillow`"


@dataclass(frozen=True)
class Finding:
    kind: str
    name: str
    works: bool
    detail: str


def examine() -> Iterator[Finding]:
    for name, make_runtime in RUNTIMES.items():
        try:
            runtime = make_runtime()
        except EngineError as error:
            yield Finding("engine", name, False, str(error))
        else:
            precisions = ", ".join(runtime.precisions)
            yield Finding("engine", name, True, f"{precisions}; {runtime.description}")
    for name, use in ((segments.ENCODER, "H.264 video"), (sound.ENCODER, "converted sound")):
        works = name in av.codecs_available
        yield Finding("encoder", name, works, use if works else PYAV_ADVICE)
    for name, feature in (("png", "zlib"), ("jpeg", "jpg"), ("webp", "webp")):
        works = bool(features.check(feature))
        yield Finding("encoder", name, works, "stills" if works else PILLOW_ADVICE)
