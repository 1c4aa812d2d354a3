"""A run of the trainer that survives Ctrl-C, a kill and a NaN."""

import math
import signal
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean

from calibration.training.trainer import DivergedError, Trainer
from engines.styles.file import Style

CHECKPOINT_SECONDS = 30

Report = Callable[[dict[str, float]], None]  # of the mean losses since the last one


@contextmanager
def _interrupt_deferred() -> Iterator[threading.Event]:
    """Ctrl-C waits for the end of the step, so that the checkpoint is of one moment."""
    interrupted = threading.Event()
    usual = signal.signal(signal.SIGINT, lambda *_: interrupted.set())
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, usual)


def train(
    trainer: Trainer,
    checkpoint: Path,
    keep: Callable[[list[Style]], None],
    *,
    on_step: Callable[[], None] = lambda: None,
    on_checkpoint: Report = lambda _: None,
    deadline: float = math.inf,
) -> None:
    """Continue from the checkpoint, if there is one. However it ends, `keep` gets the styles."""
    if checkpoint.exists():
        trainer.resume(checkpoint)
    recent: dict[str, list[float]] = defaultdict(list)
    ending: BaseException | None = None
    saved = time.monotonic()
    with _interrupt_deferred() as interrupted:
        try:
            while trainer.share_done < 1 and time.monotonic() < deadline:
                for losses in trainer.advance():
                    for name, loss in losses.items():
                        recent[name].append(loss)
                on_step()
                if interrupted.is_set():
                    raise KeyboardInterrupt
                if time.monotonic() - saved > CHECKPOINT_SECONDS:
                    trainer.save(checkpoint)
                    on_checkpoint({name: fmean(values) for name, values in recent.items()})
                    recent.clear()
                    saved = time.monotonic()
        except DivergedError as error:
            ending = DivergedError(f"{error}; the last good weights were kept")
        except KeyboardInterrupt as interrupt:
            ending = interrupt
        trainer.save(checkpoint)
    keep(trainer.styles())
    if ending:
        raise ending
