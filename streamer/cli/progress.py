"""The progress bar."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from streamer.jobs.request import Progress

KNOWN_LENGTH = "{percentage:3.0f}% |{bar}| {n}/{total} frames, {fps:.0f} fps, {remaining} left"
UNKNOWN_LENGTH = "{n} frames, {fps:.0f} fps"


class _Bar(tqdm):
    @property
    def format_dict(self) -> dict[str, Any]:
        values = super().format_dict
        return {**values, "fps": values["rate"] or 0}


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Shown on a terminal only, from the first frame, so that an error stays one line."""
    bar: tqdm | None = None

    def show(done: int, total: int | None) -> None:
        nonlocal bar
        if bar is None:
            layout = KNOWN_LENGTH if total else UNKNOWN_LENGTH
            bar = _Bar(total=total, bar_format=layout, disable=None, leave=False, smoothing=0.1)
        bar.total = total and max(total, done)  # the total is an estimate
        bar.update(done - bar.n)

    try:
        with logging_redirect_tqdm():
            yield show
    finally:
        if bar is not None:
            bar.close()
