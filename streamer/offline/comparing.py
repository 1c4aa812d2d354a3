"""`streamer compare`: the unpaired translators, trained alike and measured on held-out pictures."""

import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from io import BytesIO
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps

from calibration.data import reading
from calibration.data.crops import noise_for
from calibration.hardware import training_device
from calibration.metrics.fid import FidFeatures, frechet_distance
from calibration.metrics.similarity import ssim
from calibration.metrics.timing import measure
from calibration.pretrained import inception
from calibration.training.own_style import own_materials
from engines.errors import UsageError
from engines.files import write_whole
from engines.networks import load_network
from engines.styles.catalogue import find_style
from engines.styles.file import SUFFIX
from engines.tensors import to_batch, to_pictures
from streamer.failures import explained
from streamer.offline.tables import markdown_table
from streamer.offline.training import read_content, read_paintings, run_training, style_destination
from streamer.storage.inputs import Inputs

TRANSLATORS = (
    "cyclegan-paper",
    "unit",
    "munit",
    "drit",
    "u-gat-it",
    "council-gan",
    "cut",
    "spatchgan",
)
SIDE, HELD_OUT_EVERY, MOST_HELD_OUT, SHOWN = 256, 4, 2048, 5
UNTOUCHED = "untouched"


@dataclass(frozen=True)
class Score:
    """One method's results on the held-out pictures."""

    method: str
    fid: float
    ssim: float = 1.0
    milliseconds: float | None = None
    steps: int | None = None


def _split(pictures: reading.Pictures, what: str) -> tuple[reading.Pictures, list[np.ndarray]]:
    held = list(pictures)[HELD_OUT_EVERY - 1 :: HELD_OUT_EVERY][:MOST_HELD_OUT]
    if len(held) < 2:
        raise UsageError(f"a comparison needs at least {2 * HELD_OUT_EVERY} {what}")
    squares = [
        ImageOps.fit(Image.fromarray(pictures.pop(name)), (SIDE, SIDE), Image.Resampling.LANCZOS)
        for name in held
    ]
    return pictures, list(map(np.asarray, squares))


def _translated(file: Path, photos: Sequence[np.ndarray]) -> tuple[list[np.ndarray], float]:
    """By the network alone, in FP32, and the seconds that each takes."""
    style, device = find_style(file), training_device()
    network, vector = (
        load_network(style).to(device),
        torch.tensor(style.vector, device=device)[None],
    )

    def translate(photo: np.ndarray) -> np.ndarray:
        rgb = to_batch([photo]).to(device) / 255
        painted = network(rgb, noise_for(rgb), vector)[0]
        return to_pictures(painted)[0]

    return list(map(translate, photos)), measure(lambda: translate(photos[0]), 0.5).median


def table_of(scores: Sequence[Score]) -> str:
    """As Markdown. The first score is the baseline for the change in FID."""
    rows = [
        [
            s.method,
            f"{s.fid:.1f}",
            f"{s.fid / scores[0].fid - 1:+.0%}",
            f"{s.ssim:.2f}",
            f"{s.milliseconds or 0:.0f}",
            f"{s.steps or 0}",
        ]
        for s in scores
    ]
    return markdown_table(["Method", "FID", "Change", "SSIM", f"ms at {SIDE}²", "Steps"], rows)


def compare(
    paintings: Path,
    content: Path,
    folder: Path,
    methods: Sequence[str],
    settings: Mapping[str, Any],
    *,
    small: bool = False,
    overwrite: bool = False,
) -> dict[str, Any]:
    """A method that the folder holds, from the same pictures and budget, is not trained again."""
    if unknown := [name for name in methods if name not in TRANSLATORS]:
        raise UsageError(f"'{unknown[0]}' is not a translator: choose {', '.join(TRANSLATORS)}")
    art, held_art = _split(read_paintings([paintings]), "paintings")
    photos, held_photos = _split(read_content(content), "photographs")
    with explained(f"cannot write {folder}"):
        folder.mkdir(parents=True, exist_ok=True)
    inputs = Inputs(paintings, content)
    inputs.protect(folder / "comparison.jpg")
    budget = repr(
        (
            dict(settings),
            small,
            len(art),
            len(photos),
            int(np.sum(held_art)),
            int(np.sum(held_photos)),
        )
    )
    features_of = FidFeatures()
    wanted = features_of(held_art)
    scores, strips = (
        [Score(UNTOUCHED, frechet_distance(features_of(held_photos), wanted))],
        [held_photos],
    )
    for method in methods or TRANSLATORS:
        file, record = folder / f"{method}{SUFFIX}", folder / f"{method}.json"
        earlier = json.loads(record.read_text()) if record.is_file() and file.is_file() else {}
        steps = earlier.get("steps")
        if earlier.get("budget") != budget:
            print(f"Training {method}", file=sys.stderr)
            destination = style_destination(file, inputs, overwrite)
            with destination.claimed():
                materials = own_materials(
                    method, art, photos, {**settings, "method": method}, small=small
                )
                steps = run_training(materials, destination, overwrite).steps
            write_whole(record, json.dumps({"budget": budget, "steps": steps}).encode())
        painted, seconds = _translated(file, held_photos)
        fid = frechet_distance(features_of(painted), wanted)
        scores.append(
            Score(method, fid, fmean(map(ssim, painted, held_photos)), seconds * 1000, steps)
        )
        strips.append(painted[:: len(painted) // SHOWN or 1][:SHOWN])
    strips[0] = held_photos[:: len(held_photos) // SHOWN or 1][:SHOWN]
    notes = f"Held out: {len(held_photos)} photographs and {len(held_art)} paintings. "
    notes += f"FID is by {inception.REPOSITORY}, and reads high on small sets."
    Image.fromarray(np.hstack([np.vstack(strip) for strip in strips])).save(
        sheet := BytesIO(), "jpeg", quality=90
    )
    table = f"{table_of(scores)}\n\n{notes}"
    with explained(f"cannot write {folder}"):
        write_whole(folder / "comparison.jpg", sheet.getvalue())
        write_whole(folder / "comparison.md", f"{table}\n".encode())
    return {"scores": list(map(asdict, scores)), "table": table}
