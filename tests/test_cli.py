import json
import os
import pty
import re
import subprocess
import sys
import termios
from contextlib import suppress

import pytest
from media import COMMAND, run_streamer, write_clip

from streamer.tools.doctor import examine


def test_json_is_one_object_on_stdout(clip, tmp_path):
    result = run_streamer(
        "stylize", clip, tmp_path / "out.mp4", "--style", "Starry Night", "--json"
    )
    report = json.loads(result.stdout)
    assert (report["frames"], report["engine"], report["precision"]) == (12, "openvino", "int8")
    assert report["fps"] == pytest.approx(12 / report["seconds"])
    assert result.stderr == ""


def test_a_terminal_shows_fps_and_time_left(tmp_path):
    source = write_clip(tmp_path / "in.mp4", range(0, 4000, 40))
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 100))
    shown = b""
    with subprocess.Popen([*COMMAND, "stylize", source, tmp_path / "out.mp4"], stderr=theirs):
        os.close(theirs)
        with suppress(OSError):  # how Linux says that the terminal has closed
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    assert re.search(rb"\d+/100 frames, [1-9]\d* fps, \d\d:\d\d left", shown)


def test_styles():
    listed = {s["name"]: s["family"] for s in json.loads(run_streamer("styles", "--json").stdout)}
    assert listed.items() >= {"starry-night": "cin", "the-scream": "cin", "udnie": "cin"}.items()
    assert "Picabia" in run_streamer("styles").stdout


def test_doctor_lists_what_works():
    printed = run_streamer("doctor").stdout
    for name in ("openvino", "torch", "libx264", "png"):
        assert re.search(rf"{name} +ok", printed)


def test_doctor_says_how_to_get_what_is_missing(monkeypatch):
    monkeypatch.setitem(sys.modules, "openvino", None)
    [missing] = [finding for finding in examine() if finding.name == "openvino"]
    assert not missing.works
    assert "pip install openvino" in missing.detail
