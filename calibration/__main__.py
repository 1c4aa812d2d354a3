"""`python -m calibration`: train a recipe's styles, or pack what that needs."""

import argparse
import math
import signal
import sys
import threading
import time
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from calibration.data import read_painting, read_photos
from calibration.hardware import training_device
from calibration.pack import pack
from calibration.recipe import read_recipe
from calibration.trainer import Trainer
from calibration.vgg import Vgg16, read_vgg_weights
from engines.errors import StreamerError, UsageError
from engines.style import SUFFIX, write_styles

CHECKPOINT_STEPS = 250


def _train(trainer: Trainer, checkpoint: Path, deadline: float, stop: threading.Event) -> None:
    recent: dict[str, list[float]] = defaultdict(list)
    while trainer.step < trainer.recipe.steps and time.monotonic() < deadline and not stop.is_set():
        for losses in trainer.advance():
            for name, loss in losses.items():
                recent[name].append(loss)
        if trainer.step % CHECKPOINT_STEPS == 0:
            trainer.save(checkpoint)
            means = (f"{name} {fmean(losses):.3f}" for name, losses in recent.items())
            print(f"step {trainer.step}:", ", ".join(means), file=sys.stderr)
            recent.clear()
    trainer.save(checkpoint)


def _run(arguments: argparse.Namespace) -> int:
    deadline = time.monotonic() + arguments.minutes * 60
    recipe = read_recipe(arguments.recipe)
    if arguments.action == "pack":
        pack(recipe, arguments.paintings, arguments.photos, arguments.vgg, arguments.out)
        return 0
    paintings = {style.name: read_painting(arguments.paintings, style) for style in recipe.styles}
    photos = read_photos(arguments.photos)
    arguments.out.mkdir(parents=True, exist_ok=True)
    vgg = Vgg16(read_vgg_weights(arguments.vgg), training_device())
    trainer = Trainer(recipe, paintings, photos, vgg)
    checkpoint = arguments.out / f"{arguments.recipe.stem}.checkpoint"
    if checkpoint.exists():
        trainer.resume(checkpoint)
    # Ctrl-C waits for the end of the step, so that the checkpoint is of one moment.
    stop = threading.Event()
    signal.signal(signal.SIGINT, lambda *_: stop.set())
    _train(trainer, checkpoint, deadline, stop)
    styles = trainer.styles()
    files = {style.name: [style] for style in styles}
    if len(styles) > 1:
        files[f"{arguments.recipe.stem}.all"] = styles
    for stem, contents in files.items():
        write_styles(path := arguments.out / f"{stem}{SUFFIX}", contents)
        print(f"{path}: step {trainer.step} of {recipe.steps}")
    return 130 if stop.is_set() else 0


def main() -> int:
    parser = argparse.ArgumentParser("python -m calibration", description=__doc__)
    parser.add_argument("action", choices=["train", "pack"])
    parser.add_argument("recipe", type=Path)
    parser.add_argument("--paintings", type=Path, required=True, help="folder of paintings")
    parser.add_argument("--photos", type=Path, required=True, help="folder of photographs")
    parser.add_argument("--out", type=Path, required=True, help="a checkpoint here is continued")
    parser.add_argument("--vgg", type=Path, help="VGG16 weights; default: from Hugging Face")
    parser.add_argument("--minutes", type=float, default=math.inf, help="stop early and save")
    try:
        return _run(parser.parse_args())
    except (StreamerError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1


if __name__ == "__main__":
    sys.exit(main())
