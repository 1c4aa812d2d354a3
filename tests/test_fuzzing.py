"""Our own readers, given damaged files: a clear error, in little time and memory."""

import json
import os
import random
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from media import mutated, scene
from safetensors import safe_open
from safetensors.numpy import save_file

from engines.compile.cache import Entry, read_entry, write_entry
from engines.errors import StreamerError
from engines.networks import load_network
from engines.styles.file import read_styles
from streamer import Stylizer
from streamer.storage.saved_work import Record

FORMATS = Path(__file__).parent / "formats"
ODD_VALUES = [None, True, -1, 0, 0.5, 8000, 10**9, 1e400, "x", [], [[1]], {}, {"a": None}]
MEMORY_BYTES, CPU_SECONDS = 2 * 2**30, 90


def edited(path, edit):
    with safe_open(FORMATS / "style-2.safetensors", "np") as file:
        tensors = {name: file.get_tensor(name) for name in file.offset_keys()}
        metadata = file.metadata()
    edit(tensors, metadata)
    save_file(tensors, path, metadata)
    return path


def with_setting(**changes):
    return lambda _, m: m.update(settings=json.dumps(json.loads(m["settings"]) | changes))


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda t, _: t["vector.blue"].fill(np.nan), "NaN"),
        (lambda t, _: t["vector.blue"].fill(1e30), "huge"),
        (lambda t, _: t["network.head.bias"].fill(np.inf), "infinity"),
        (lambda t, _: t.update({"network.stem.bias": np.full(16, 1e38, "f")}), "NaN"),
        (lambda _, m: m.update(credits="{}"), "no style"),
        (lambda _, m: m.update(painting_side="400"), "network"),
        (lambda _, m: m.update(int8_ranges='{"head": [[0], [1]]}'), "ranges"),
        (with_setting(width=8000), "network"),
        (with_setting(width=0, blocks=10**9), "network"),
    ],
)
def test_a_style_file_that_cannot_paint_says_why(tmp_path, edit, words):
    with pytest.raises(StreamerError, match=words):
        Stylizer(f"{edited(tmp_path / 'a', edit)}#blue", engine="torch", brush=2)(scene())


def scramble(tensors, metadata, chance):
    key = chance.choice(sorted(metadata))
    name, odd = chance.choice(sorted(tensors)), chance.choice(ODD_VALUES)
    match chance.randrange(5):
        case 0:
            del metadata[key]
        case 1:
            metadata[key] = json.dumps(odd)
        case 2:
            key = chance.choice(["settings", "credits", "int8_ranges"])
            table = json.loads(metadata[key])
            metadata[key] = json.dumps(table | {chance.choice(sorted(table)): odd})
        case 3:
            tensors[name] = tensors[name].astype(chance.choice(["?", "i1", "f8"]))
        case 4:
            tensors[name] = np.zeros(chance.choice([(), (0,), (2, 0), (3, 3)]), "f")


def fuzz_style_files(folder):
    """Return how many of the 400 were refused."""
    refused, path = 0, folder / "style"
    for seed in range(400):
        chance = random.Random(seed)
        if seed % 3:
            edited(path, lambda *parts, chance=chance: scramble(*parts, chance))
        else:
            content = (FORMATS / f"style-{1 + seed % 2}.safetensors").read_bytes()
            path.write_bytes(mutated(content, chance))
        try:
            load_network(read_styles(path)[0])
        except StreamerError as error:
            assert "\n" not in str(error)
            refused += 1
    return refused


def test_scrambled_style_files_within_a_cap_on_memory_and_time():
    result = subprocess.run(
        [sys.executable, __file__],
        capture_output=True,
        text=True,
        env=os.environ | {"OMP_NUM_THREADS": "1"},
    )
    assert result.returncode == 0, result.stderr
    assert 200 < int(result.stdout) < 400  # some changes, as to a credit, do no harm


@pytest.mark.parametrize(
    ("write", "read", "stored"),
    [
        (write_entry, read_entry, Entry(bytes(range(256)), {"cpu": 50.0})),
        (lambda path, record: record.write(path), Record.read, Record({"--crf": "1"}, {"a": [2]})),
    ],
)
def test_any_damage_to_a_cache_entry_or_a_record_is_seen(tmp_path, write, read, stored):
    write(path := tmp_path / "file", stored)
    assert read(path) == stored
    content = path.read_bytes()
    for seed in range(300):
        path.write_bytes(mutated(content, random.Random(seed)))
        assert read(path) is None


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    with tempfile.TemporaryDirectory() as scratch:
        print(fuzz_style_files(Path(scratch)))
    # The cap's own error would pass for a refusal, so it must never have come near.
    peak = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    assert int(peak) * 1024 < MEMORY_BYTES / 2
