"""`streamer scene`, and `evaluate --scene`: steadiness on a clip whose motion is known."""

from fractions import Fraction
from itertools import islice, takewhile
from pathlib import Path

import numpy as np

from calibration.metrics.known_motion import FRAMES, MOTIONS, RATE, SIZE, Scene
from engines.errors import UsageError
from streamer.media.containers import CONTAINERS, open_output
from streamer.media.frames import ColourTags, Frame, VideoShape, from_rgb
from streamer.media.stills import format_for
from streamer.media.writing.encoders import h264_encoder
from streamer.media.writing.packing import to_picture
from streamer.offline.evaluating import pictures_of
from streamer.storage.destination import Destination
from streamer.storage.inputs import Inputs


def _check_kind(kind: str) -> None:
    if kind not in MOTIONS:
        raise UsageError(f"unknown scene '{kind}': choose {', '.join(MOTIONS)}")


def write_scene(kind: str, layers: tuple[Path, Path], output: Path, overwrite: bool) -> None:
    """Losslessly, from the first picture of the background's file and of the foreground's."""
    _check_kind(kind)
    container = format_for(output, {name: CONTAINERS[name] for name in (".mkv", ".mp4")}, "a scene")
    destination = Destination(output, Inputs(*layers), overwrite)
    frames = Scene(kind).frames(*(next(pictures_of(path)) for path in layers))
    shape = VideoShape(*SIZE, Fraction(1), ColourTags(), Fraction(1, RATE), Fraction(RATE))
    like = [np.empty((SIZE[1] // step, SIZE[0] // step), np.uint8) for step in (1, 2, 2)]

    def write(path: Path) -> None:
        with open_output(path, container) as clip:
            stream = h264_encoder(*SIZE, crf=0).add_to(clip, shape)
            for number, rgb in enumerate(frames):
                frame = Frame(from_rgb(rgb, shape.colours.coding, like), number, 1)
                clip.mux(stream.encode(to_picture(frame, shape)))
            clip.mux(stream.encode(None))

    destination.save(write)


def steadiness(result: Path, kind: str) -> dict[str, float]:
    """The flicker, drift and sharpness of a stylized scene's file."""
    _check_kind(kind)
    frames = list(
        islice(takewhile(lambda x: x.shape[1::-1] == SIZE, pictures_of(result)), FRAMES + 1)
    )
    if len(frames) != FRAMES:
        raise UsageError(f"{result} is no stylized scene: those have {FRAMES} frames of 1280x720")
    return Scene(kind).steadiness(frames)
