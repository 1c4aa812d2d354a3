"""`streamer evaluate`: figures for pictures, folders and videos, whatever program made them."""

import logging
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from itertools import islice, zip_longest
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from PIL import Image
from tqdm import tqdm

from calibration.hardware import training_device
from calibration.metrics import look, similarity
from calibration.metrics.fid import FidFeatures, frechet_distance
from calibration.pretrained import inception
from calibration.pretrained.dino import Dino, read_dino_weights
from calibration.pretrained.vgg import TRAINING_STAGES, Vgg, read_vgg_weights
from engines.errors import UsageError
from engines.pictures.reading import pictures_in, read_opaque
from engines.pictures.style_images import read_style_image
from streamer.failures import explained
from streamer.jobs.still import is_one_picture
from streamer.media.frames import to_rgb
from streamer.media.reading.videos import open_video

log = logging.getLogger(__name__)

TRUSTED_SAMPLE = 2048  # as many pictures as Inception has features
LOOK_STRIDE = 45  # frames


def _read(path: Path, read: Callable[[Path], Image.Image] = read_opaque) -> np.ndarray:
    with explained(f"cannot read {path}"):
        return np.asarray(read(path))


def _files(folder: Path) -> list[Path]:
    if not (files := pictures_in(folder)):
        raise UsageError(f"there is no picture in {folder}")
    return files


def _is_video(path: Path) -> bool:
    return not path.is_dir() and not is_one_picture(path)


def pictures_of(path: Path) -> Iterator[np.ndarray]:
    """A picture, a folder's or a video's, as RGB."""
    if not _is_video(path):
        yield from map(_read, _files(path) if path.is_dir() else [path])
        return
    with explained(f"cannot read {path}"), open_video(path) as video:
        yield from (to_rgb(frame.planes, video.shape.colours.coding) for frame in video)


def _counterparts(results: Path, sources: Path) -> list[Path]:
    """By name. A result may have another extension, or keep the source's before its own."""
    named: dict[Path, Path] = {}
    for path in (files := _files(sources)):
        named[path.relative_to(sources).with_suffix("")] = path
    named |= {path.relative_to(sources): path for path in files}
    found = []
    for name in (path.relative_to(results) for path in _files(results)):
        if (source := named.get(name) or named.get(name.with_suffix(""))) is None:
            raise UsageError(f"{sources} has no source for {name}")
        found.append(source)
    return found


def _pairs(result: Path, source: Path) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    if result.is_dir() != source.is_dir():
        raise UsageError("a folder pairs only with a folder; name numbered frames as DIR/%04d.png")
    sources = map(_read, _counterparts(result, source)) if source.is_dir() else pictures_of(source)
    for number, (ours, theirs) in enumerate(zip_longest(pictures_of(result), sources)):
        if ours is None or theirs is None:
            log.warning("the two differ in length, so only the first %d frames count", number)
            return
        if min(ours.shape[:2]) < similarity.SSIM_WINDOW:
            raise UsageError(f"SSIM needs sides of at least {similarity.SSIM_WINDOW} pixels")
        if abs(np.log(ours.shape[0] / ours.shape[1] * theirs.shape[1] / theirs.shape[0])) > 0.05:
            raise UsageError(f"picture {number + 1} of {result} is not the shape of its source")
        yield (
            ours,
            np.asarray(Image.fromarray(theirs).resize(ours.shape[1::-1], Image.Resampling.LANCZOS)),
        )


def _fid(result: Path, reference: Path, limit: int | None) -> dict[str, Any]:
    features_of = FidFeatures()
    ours, theirs = (
        features_of(tqdm(islice(pictures_of(path), limit), disable=None, leave=False))
        for path in (result, reference)
    )
    if (fewest := min(len(ours), len(theirs))) < 2:
        raise UsageError("FID compares two sets, each of at least 2 pictures")
    if fewest < TRUSTED_SAMPLE:
        log.warning(
            "FID reads high on only %d pictures: compare it only between sets of the same sizes",
            fewest,
        )
    sizes = {"pictures": len(ours), "reference_pictures": len(theirs)}
    return sizes | {"fid": frechet_distance(ours, theirs), "fid_weights": inception.REPOSITORY}


def _style_losses(
    result: Path, source: Path | None, painting: Path | None, limit: int | None
) -> dict[str, Any]:
    wanted = _read(painting, read_style_image) if painting else None
    vgg = Vgg(read_vgg_weights(stages=TRAINING_STAGES), training_device())
    features_of, warp = similarity.Perception(vgg).features, similarity.WarpError()
    style = None if wanted is None else features_of(wanted)
    pairs = _pairs(result, source) if source else ((ours, None) for ours in pictures_of(result))
    moving, each = _is_video(result), defaultdict(list)
    for ours, theirs in tqdm(islice(pairs, limit), disable=None, leave=False):
        features = features_of(ours)
        if style:
            each["style_loss"].append(similarity.style_loss(features, style))
        if theirs is not None:
            each["ssim"].append(similarity.ssim(ours, theirs))
            each["content_loss"].append(similarity.content_loss(features, features_of(theirs)))
            if moving:
                warp.add(theirs, ours)
    figures: dict[str, Any] = {"pictures": max(map(len, each.values()))}
    figures |= {name: fmean(values) for name, values in each.items()} | {"loss_network": vgg.name}
    return figures if warp.levels is None else figures | {"warp_error": warp.levels}


def _looks(
    result: Path, source: Path, painting: Path | None, limit: int | None
) -> dict[str, float]:
    """Means over the pictures, or over a sample of a video's frames."""
    device, each = training_device(), defaultdict(list)
    dino, gaps = Dino(read_dino_weights(), device), None
    if painting:
        vgg = Vgg(read_vgg_weights(stages=TRAINING_STAGES), device)
        gaps = look.StyleGaps(_read(painting, read_style_image), vgg)
    pairs, stride = islice(_pairs(result, source), limit), LOOK_STRIDE if _is_video(result) else 1
    # The last frame of each stretch, since a video's first frames are not yet smoothed.
    while stretch := deque(islice(pairs, stride), maxlen=1):
        ours, theirs = stretch.pop()
        figures = {"subject": look.subject(ours, theirs, dino), "tone": look.tone(ours, theirs)}
        if min(ours.shape[:2]) >= look.LATTICE_TILE:
            figures["grid"] = look.grid(ours)
        for name, value in (figures | (gaps(ours, theirs) if gaps else {})).items():
            each[name].append(value)
    return {name: fmean(values) for name, values in each.items()}


def evaluate(
    result: Path,
    source: Path | None,
    painting: Path | None,
    reference: Path | None,
    limit: int | None = None,
    *,
    looks: bool = False,
) -> dict[str, Any]:
    """Each figure that what is given allows."""
    if not (source or painting or reference):
        raise UsageError(
            "give something to compare with: --source, --painting, --reference or --scene"
        )
    if looks and not source:
        raise UsageError("--look needs the --source too")
    for path in filter(None, (result, source, reference)):
        _is_video(path)  # so that a missing file is named before any download
    figures: dict[str, Any] = {}
    if looks and source:
        figures = _looks(result, source, painting, limit)
    elif source or painting:
        figures = _style_losses(result, source, painting, limit)
    return figures | (_fid(result, reference, limit) if reference else {})
