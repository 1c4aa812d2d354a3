"""`streamer optimize`: slow style transfer of a picture or a short clip."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image
from tqdm import tqdm

from calibration.hardware import training_device
from calibration.optimisation.canvas import Canvas, Source
from calibration.optimisation.plan import Plan
from calibration.pretrained.vgg import Vgg, has_vgg19, read_vgg_weights
from engines.errors import UsageError
from engines.files import write_whole
from engines.pictures.reading import read_picture
from engines.pictures.style_images import read_style_image
from streamer.failures import explained
from streamer.jobs.output import VideoOutput
from streamer.jobs.still import is_one_picture
from streamer.media.frames import from_rgb, to_rgb
from streamer.media.reading.videos import open_video
from streamer.media.stills import STILL_FORMATS, format_for, write_still
from streamer.media.writing.assembly import Extras
from streamer.media.writing.encoders import CODECS
from streamer.media.writing.segments import Reel, SegmentWriter
from streamer.regions import read_mask
from streamer.sizes import FrameSize
from streamer.storage.destination import Destination
from streamer.storage.inputs import Inputs
from streamer.storage.saved_work import Record
from streamer.tools.textures import noise_picture

LEAST_SIDE, MOST_PIXELS, MOST_FRAMES = 32, 2048 * 2048, 1000
USUAL_SIZE = FrameSize(512, 512)
PREVIEW_SECONDS, CRF = 3, 18
BAR = "{percentage:3.0f}% |{bar}| {remaining} left"


@dataclass(frozen=True)
class Order:
    """All that `streamer optimize` is asked for."""

    content: Path | None  # none for a texture
    paintings: Sequence[Path]
    output: Path
    plan: Plan
    size: FrameSize | None = None
    shares: Sequence[float] = ()
    masks: Sequence[Path] = ()
    preview: Path | None = None
    overwrite: bool = False

    def __post_init__(self) -> None:
        if not self.paintings:
            raise UsageError(
                "give a picture or a clip, and then a painting; or --texture and a painting"
            )
        for option, given in ("--share", self.shares), ("--mask", self.masks):
            if given and len(given) != len(self.paintings):
                raise UsageError(f"give {option} once for each painting, or not at all")
        if not all(0 < share < math.inf for share in self.shares):
            raise UsageError("a share must be above 0")

    @property
    def inputs(self) -> Inputs:
        return Inputs(self.content, *self.paintings, *self.masks)


@dataclass(frozen=True)
class Optimized:
    """What it made, and how."""

    output: Path
    method: str
    optimizer: str
    vgg: str
    frames: int
    seconds: float  # of optimising alone


def _check_size(width: int, height: int) -> None:
    if min(width, height) < LEAST_SIDE or width * height > MOST_PIXELS:
        limits = f"sides of at least {LEAST_SIDE} pixels, and at most the area of 2048x2048"
        raise UsageError(f"cannot optimize at {width}x{height}: --size must give {limits}")


def _sources(order: Order) -> Iterator[Source]:
    for number, path in enumerate(order.paintings):
        with explained("cannot read", names_file=True):
            mask = read_mask(order.masks[number]) if order.masks else None
        if mask is not None and not mask.any():
            raise UsageError(f"{order.masks[number]} is all black, so it selects nothing")
        with explained(f"cannot read {path}"):
            painting = read_style_image(path, 2048)
        painting.thumbnail((4096, 4096))
        yield Source(np.asarray(painting), order.shares[number] if order.shares else 1, mask)


class _Run:
    def __init__(self, order: Order, frames: int | None) -> None:
        sources = list(_sources(order))
        self._vgg = Vgg(read_vgg_weights(vgg19=has_vgg19()), training_device())
        self.canvas, self._order = Canvas(order.plan, self._vgg, sources), order
        self._total, self._frames, self._seconds = frames, 0, 0.0

    def _write_preview(self, path: Path) -> None:
        write_still(
            Image.fromarray(self.canvas.result),
            picture := BytesIO(),
            STILL_FORMATS[path.suffix.lower()],
        )
        with explained(f"cannot write {path}"):
            write_whole(path, picture.getvalue())

    def follow(self, steps: Iterator[float]) -> np.ndarray:
        started = shown = time.monotonic()
        frame = f"frame {self._frames + 1} of {self._total or '?'} " * (self._total != 1)
        with tqdm(total=1.0, bar_format=frame + BAR, disable=None, leave=False) as bar:
            for done in steps:
                bar.update(done - bar.n)
                if self._order.preview and (
                    done == 1 or time.monotonic() - shown > PREVIEW_SECONDS
                ):
                    self._write_preview(self._order.preview)
                    shown = time.monotonic()
        self._frames, self._seconds = self._frames + 1, self._seconds + time.monotonic() - started
        return self.canvas.result

    def report(self) -> Optimized:
        plan = self._order.plan
        return Optimized(
            self._order.output,
            plan.method,
            plan.chosen_optimiser,
            self._vgg.name,
            self._frames,
            self._seconds,
        )


def _keeping(
    destination: Destination, work: Callable[[], object], write: Callable[[], bool]
) -> None:
    """`write` says whether there was anything to write."""
    try:
        work()
    except KeyboardInterrupt:
        with destination.writing():
            if write():
                raise KeyboardInterrupt(
                    f"the result so far is in {destination.publish_partial()}"
                ) from None
        raise
    with destination.writing():
        write()
        destination.publish()


def _first_picture(order: Order) -> Image.Image:
    size = order.size or USUAL_SIZE
    if order.content is None:
        _check_size(size.width, size.height)
        return noise_picture(size.width, size.height, order.plan.seed)
    with explained(f"cannot read {order.content}"):
        picture = read_picture(order.content)
    fitted = size.fit(*picture.size) if order.size else min(size.fit(*picture.size), picture.size)
    _check_size(*fitted)
    return picture.resize(fitted, Image.Resampling.LANCZOS)


def _optimize_picture(order: Order) -> Optimized:
    still_format = format_for(order.output, STILL_FORMATS, "a picture")
    destination = Destination(order.output, order.inputs, order.overwrite)
    with destination.claimed():
        picture, run = _first_picture(order), _Run(order, 1)
        steps = run.canvas.paint(np.asarray(picture.convert("RGB")))

        def write() -> bool:
            result = Image.fromarray(run.canvas.result)
            if picture.mode == "RGBA":
                result.putalpha(picture.getchannel("A"))
            write_still(result, destination.draft, still_format)
            return True

        _keeping(destination, lambda: run.follow(steps), write)
    return run.report()


def _optimize_clip(order: Order, source: Path) -> Optimized:
    output = VideoOutput(order.output, order.inputs, None, order.overwrite)
    destination, codec = output.destination, CODECS[output.codec]
    with (
        destination.claimed(),
        explained(f"cannot read {source}"),
        open_video(
            source, order.size or USUAL_SIZE, codec.deep, square=output.needs_square_pixels
        ) as video,
    ):
        shape, coding = video.shape, video.shape.colours.coding
        _check_size(shape.width, shape.height)
        if (video.estimated_frames or 0) > MOST_FRAMES:
            raise UsageError(f"{source} has over {MOST_FRAMES} frames: cut it, or use stylize")
        run = _Run(order, video.estimated_frames)
        # Its work cannot be continued, so no segment of it is ever bookmarked.
        destination.earlier({})
        destination.begin(Record({}), continuing=False)
        segments = SegmentWriter(destination.folder / "clip", shape, codec.encoder(shape, CRF))
        output.rehearse(Extras(video))
        complete = False

        def work() -> None:
            nonlocal complete
            for frame in video:
                painted = run.follow(run.canvas.paint_next(to_rgb(frame.planes, coding)))
                with destination.writing():
                    segments.write(replace(frame, planes=from_rgb(painted, coding, frame.planes)))
            complete = True

        def write() -> bool:
            segments.finish_segment()
            if worth := bool(segments.paths) and (complete or output.is_one_file):
                reel = Reel([segments])
                output.write_draft(
                    reel, Extras(video, math.inf if complete else float(reel.seconds))
                )
            return worth

        with closing(segments):
            _keeping(destination, work, write)
    return run.report()


def optimize(order: Order) -> Optimized:
    """Optimise a picture or a clip, or with no content a texture."""
    if order.preview:
        format_for(order.preview, STILL_FORMATS, "a preview")
        if order.preview.resolve() == order.output.resolve():
            raise UsageError(f"the preview needs a name of its own, not {order.preview}")
        order.inputs.check_output(order.preview, order.overwrite)
    if order.content is None:
        return _optimize_picture(replace(order, plan=replace(order.plan, content_weight=0)))
    if is_one_picture(order.content):
        return _optimize_picture(order)
    return _optimize_clip(order, order.content)
