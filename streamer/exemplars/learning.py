"""The styles that paint what the exemplars do not show. They are learnt once, and then cached."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version

from engines.compile.cache import Entry, entry_path, read_entry, write_entry
from engines.styles.file import SUFFIX, Style, read_styles, write_styles
from streamer.exemplars.keys import Key
from streamer.exemplars.survey import Exemplar
from streamer.storage.scratch import scratch_folder

FIRST_STEPS, FURTHER_STEPS = 800, 300  # for one exemplar, and for each other


def exemplar_styles(exemplars: Sequence[Exemplar], brush: float) -> dict[Key, Style]:
    """One for each, of one network."""
    pairs = {f"key {n}": (each.photo, each.painted) for n, each in enumerate(exemplars)}
    steps = FIRST_STEPS + FURTHER_STEPS * (len(pairs) - 1)
    pictures = [
        (x.shape, hashlib.sha256(x.tobytes()).hexdigest()) for two in pairs.values() for x in two
    ]
    path = entry_path(pictures, steps, brush, version("style-streamer"), kind="model")
    with scratch_folder() as folder:
        file = folder / f"exemplars{SUFFIX}"
        if entry := read_entry(path):
            file.write_bytes(entry.built)
        else:
            from streamer.offline.pairs import learn_exemplars  # late, as it needs torch

            write_styles(file, learn_exemplars(pairs, steps, brush))
            write_entry(path, Entry(file.read_bytes(), {}))
        styles = [replace(style, files=()) for style in read_styles(file)]
    return {exemplar.key: style for exemplar, style in zip(exemplars, styles, strict=True)}
