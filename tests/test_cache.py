"""The engine cache, when it is full, shared or missing."""

import json
import os
import subprocess
import sys

import pytest
from media import COMMAND, gap, read_rgb

import streamer
from engines.compile.cache import KINDS, Entry, entry_path, read_entry, write_entry
from engines.compile.sources import imported_by
from engines.layout import Layout
from engines.step.spec import StepSpec


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("STREAMER_CACHE", str(folder := tmp_path / "cache"))
    return folder


def test_the_entries_used_longest_ago_make_way_and_nothing_else(cache, monkeypatch):
    monkeypatch.setenv("STREAMER_CACHE_MB", "1")
    cache.mkdir()
    (cache / "mine.engine").write_bytes(bytes(2_000_000))
    for age, name in enumerate("abc"):
        write_entry(entry_path(name), Entry(bytes(300_000), {}))
        os.utime(entry_path(name), (age, age))
    read_entry(entry_path("a"))
    write_entry(entry_path("d"), Entry(bytes(300_000), {}))
    assert [name for name in "abcd" if entry_path(name).exists()] == ["a", "c", "d"]
    write_entry(entry_path("large"), Entry(bytes(1_500_000), {}))
    assert set(cache.iterdir()) == {entry_path("large"), cache / "mine.engine"}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_entry_counts_towards_the_limit(cache, monkeypatch, kind):
    monkeypatch.setenv("STREAMER_CACHE_MB", "1")
    for name in "ab":
        write_entry(newest := entry_path(name, kind=kind), Entry(bytes(600_000), {}))
    assert list(cache.iterdir()) == [newest]


@pytest.mark.slow
def test_two_cold_runs_at_once_leave_one_good_engine(cache, clip, tmp_path):
    command = [*COMMAND, "stylize", clip, "--brush", "2", "--json"]
    runs = [
        subprocess.Popen([*command, tmp_path / f"{n}.mp4"], stdout=subprocess.PIPE) for n in (1, 2)
    ]
    assert [json.loads(run.communicate()[0])["engine"] for run in runs] == ["openvino"] * 2
    [entry] = cache.iterdir()
    assert min(read_entry(entry).psnr_db.values()) > 35


@pytest.mark.slow
def test_it_paints_with_no_cache_that_can_be_written(cache, clip, tmp_path, caplog):
    cache.write_text("a file is in the folder's place")
    report = streamer.stylize(clip, tmp_path / "out.mp4", brush=2)
    assert (report.engine, len(read_rgb(report.output))) == ("openvino", 12)
    assert caplog.text.count("cannot cache") == 1


@pytest.mark.slow
def test_int8_is_right_with_only_avx2_and_its_engine_is_no_obstacle_later(cache, clip, tmp_path):
    command = [*COMMAND, "stylize", clip, tmp_path / "a.mp4", "--brush=2", "--crf=0", "--json"]
    limited = subprocess.check_output(command, env=os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"})
    report = streamer.stylize(clip, tmp_path / "b.mp4", brush=2, crf=0)
    assert json.loads(limited)["precision"] == report.precision == "int8"
    assert gap(read_rgb(tmp_path / "a.mp4")[0], read_rgb(report.output)[0]) < 3


BUILDING = """
import sys
from engines.runtimes.openvino_cpu import OpenVinoRuntime
from engines.layout import Layout
from engines.step.spec import StepSpec
from engines.styles.file import Path, read_styles
spec = StepSpec(read_styles(Path(sys.argv[1]))[:1], Layout(64, 64, "rgb", 2), "person")
OpenVinoRuntime().onnx(spec, "int8")
print(*(k for k, v in sys.modules.items() if k.startswith("engines") and "init" not in v.__file__))
"""


def test_the_key_covers_the_code_that_builds_an_engine_and_no_other(style):
    modules = StepSpec((style,), Layout(64, 64, "rgb")).modules
    covered = set(imported_by("engines.runtimes.openvino_cpu", *modules))
    used = subprocess.check_output([sys.executable, "-c", BUILDING, style.files[0]], text=True)
    assert covered >= set(used.split()) > {"engines.networks.painter", "engines.temporal.flow"}
    others = "pictures", "published", "tensorrt", "catalogue", "foreign", "clothes"
    assert [module for module in covered if any(word in module for word in others)] == []
