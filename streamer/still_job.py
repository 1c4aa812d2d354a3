"""Painting one still picture."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from engines.layout import BEST, check_size
from engines.pictures import read_picture
from engines.runtimes import Engine
from engines.selection import AUTO, REFERENCE
from streamer.destination import Destination
from streamer.failures import explained
from streamer.media.stills import STILL_FORMATS, format_for, location_of, write_still
from streamer.painting import Settings, start_rgb_painting
from streamer.reports import Report, report_of
from streamer.request import Request


def paint_picture(picture: Image.Image, settings: Settings) -> tuple[Image.Image, Engine]:
    # For one frame, compiling for its size takes longer than painting it at the best quality.
    choice = settings.choice
    if choice.engine == choice.precision == AUTO:
        choice = replace(choice, engine=REFERENCE)
    if choice.quality == AUTO:
        choice = replace(choice, quality=BEST)
    painting = start_rgb_painting(replace(settings, choice=choice), *picture.size)
    planes = [np.asarray(picture.convert("RGB"))]
    painted = Image.fromarray(painting.paint(planes, painting.analyse(planes))[0])
    if picture.mode == "RGBA":
        painted.putalpha(picture.getchannel("A"))
    return painted, painting.engine


def paint_still(source: Path, output: Path, request: Request) -> Report:
    destination = Destination(output, [source], request.overwrite)
    still_format = format_for(output, STILL_FORMATS, "a picture")
    with destination.claimed():
        with explained(f"cannot read {source}"):
            picture = read_picture(source)
            location = location_of(source) if request.keep_location else b""
        if size := request.size:
            check_size(*size.fit(*picture.size))
            picture = picture.resize(size.fit(*picture.size), Image.Resampling.LANCZOS)
        painted, engine = paint_picture(picture, request.settings)
        with destination.writing():
            write_still(painted, destination.draft, still_format, location)
            destination.publish()
    return report_of(output, 1, engine)
