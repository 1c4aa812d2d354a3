"""Cutting a film, painting it in parts, and continuing after a crash."""

import subprocess
import time
from fractions import Fraction
from itertools import pairwise

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from media import (
    COMMAND,
    beep_delays,
    fill_the_disk_after,
    gap,
    read_frames,
    read_rgb,
    read_times,
    write_clapper,
    write_clip,
)

import streamer
from streamer.media.writing import segments
from streamer.storage.saved_work import Record


@pytest.fixture(scope="module")
def pan(tmp_path_factory):
    path = write_clip(tmp_path_factory.mktemp("pan") / "pan.mp4", range(0, 4800, 40), sound="aac")
    return path, read_rgb(
        streamer.stylize(path, path.with_name("whole.mp4"), crf=0, brush=2).output
    )


def jumps(frames):
    """How much each frame differs from the last, once the camera's pan is taken out."""
    frames = np.array(frames)
    return [gap(np.roll(a, -2, 1), b) for a, b in pairwise(frames)]


def numbers_of(path, source):
    known = [frame.to_ndarray().tobytes() for frame in read_frames(source)]
    return [known.index(frame.to_ndarray().tobytes()) for frame in read_frames(path)]


@settings(max_examples=8)
@given(
    gaps=st.lists(st.integers(20, 55), min_size=90, max_size=110),
    join_ms=st.integers(100, 1700),
    name=st.sampled_from(["in.mp4", "in.mkv", "in.ts"]),
)
@pytest.mark.slow
def test_two_cuts_hold_each_frame_once(tmp_path_factory, gaps, join_ms, name):
    folder = tmp_path_factory.mktemp("cuts")
    source = write_clip(folder / name, np.cumsum([0, *gaps]).tolist(), size=(256, 32))
    options = {"strength": 0, "crf": 0, "smoothing": 0, "brush": 2}
    head = streamer.stylize(source, folder / "a.mp4", duration=f"{join_ms}ms", **options).output
    tail = streamer.stylize(source, folder / "b.mp4", start=join_ms / 1000, **options).output
    assert numbers_of(head, source) + numbers_of(tail, source) == list(range(len(gaps) + 1))
    times = read_times(source)[len(read_times(head)) :]
    assert read_times(tail) == [time - times[0] for time in times]


@pytest.mark.parametrize("name", ["in.mp4", "in.mkv", "in.ts", "in.avi"])
def test_a_late_cut_falls_on_exact_frames(tmp_path, name):
    def short_groups(stream):
        stream.codec_context.gop_size = 12

    source = write_clip(tmp_path / name, range(0, 4800, 40), size=(256, 32), prepare=short_groups)
    first = float(read_times(source)[0]) if name == "in.ts" else 0
    output = streamer.stylize(
        source, tmp_path / "a.mp4", start=4 + first, duration=0.2, strength=0, crf=0, brush=2
    ).output
    assert numbers_of(output, source) == [100, 101, 102, 103, 104]


def test_a_cut_in_a_pause_shows_what_was_on_the_screen(tmp_path):
    source = write_clip(tmp_path / "in.mkv", [0, 40, 3000, 3040, 9000])
    output = streamer.stylize(
        source, tmp_path / "a.mp4", start=2, duration=3, strength=0, crf=0
    ).output
    assert numbers_of(output, source) == [1, 2, 3]
    assert read_times(output) == pytest.approx([0, 1, 1.04], abs=0.002)
    with av.open(output) as film:
        assert film.duration == pytest.approx(3e6, abs=2000)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".webm"])
def test_sound_stays_with_the_picture_in_a_cut(tmp_path, suffix):
    source = write_clapper(tmp_path / "in.mp4")
    output = streamer.stylize(
        source, tmp_path / f"a{suffix}", start=0.9, duration=1, strength=0, brush=2
    ).output
    with av.open(output) as film:
        assert beep_delays(film) == [pytest.approx(0, abs=0.03)]
        assert film.duration == pytest.approx(1e6, abs=50_000)


def test_parts_join_with_no_seam_in_one_run_or_in_several(pan, tmp_path):
    (source, whole), options = pan, {"crf": 0, "brush": 2}
    together = streamer.stylize(source, tmp_path / "a.mp4", jobs=2, **options).output
    head = streamer.stylize(source, tmp_path / "b.mp4", duration=2.4, **options).output
    tail = streamer.stylize(source, tmp_path / "c.mp4", start=2.4, **options).output
    assert read_times(together) == read_times(source)
    usual, [seam] = np.median(jumps(whole)), jumps([whole[59], read_rgb(tail)[0]])
    for frames in (read_rgb(together), read_rgb(head) + read_rgb(tail)):
        assert len(frames) == 120
        assert jumps(frames)[59] < usual + (seam - usual) / 2.5


@pytest.mark.slow
def test_work_from_before_spans_faded_still_meets_as_cuts_do(pan, tmp_path):
    source, output, options = pan[0], tmp_path / "a.mp4", {"crf": 0, "brush": 2}
    with pytest.MonkeyPatch.context() as patch, pytest.raises(streamer.StreamerError):
        fill_the_disk_after(12, patch, 10)
        streamer.stylize(source, output, **options)
    record = Record.read(path := tmp_path / ".a.mp4.streamer" / "record")
    [(begin, end)], quality = record.plan["spans"], record.plan["quality"]
    with av.open(source) as film:
        join = float(Fraction(12, 5) / film.streams.video[0].time_base)
    Record(record.asked, {"spans": [(begin, join), (join, end)], "quality": quality}).write(path)
    assert streamer.stylize(source, output, **options).resumed_frames == 10
    tail = streamer.stylize(source, tmp_path / "b.mp4", start=2.4, **options).output
    assert read_times(output) == read_times(source)
    assert gap(read_rgb(output)[60:], read_rgb(tail)) < 1


@pytest.mark.parametrize("saved", [100, 101, 102])  # at several places between two keyframes
def test_after_a_full_disk_the_same_call_continues_to_the_same_picture(pan, tmp_path, saved):
    (source, whole), output = pan, tmp_path / "a.mp4"
    with (
        pytest.MonkeyPatch.context() as patch,
        pytest.raises(streamer.StreamerError, match="No space"),
    ):
        fill_the_disk_after(110, patch, saved)
        streamer.stylize(source, output, crf=0, brush=2)
    with pytest.raises(streamer.UsageError):  # a slip of the keys must not cost the work
        streamer.stylize(source, output, fps=30)
    report = streamer.stylize(source, output, crf=0, brush=2)
    assert (report.frames, report.resumed_frames) == (120, saved)
    assert read_times(output) == read_times(source)
    assert np.array_equal(read_rgb(output), whole)
    assert list(tmp_path.iterdir()) == [output]


def test_after_a_kill_the_same_command_continues(long_clip, tmp_path):
    output = tmp_path / "a.mp4"
    command = [*COMMAND, "stylize", long_clip, output, "--brush=2", "--duration=16"]
    with subprocess.Popen(command) as process:
        while process.poll() is None and not list(tmp_path.glob(".*/*.npz")):
            time.sleep(0.02)
        process.kill()
    assert not output.exists()
    assert "after the 250 frames" in subprocess.run(command, capture_output=True, text=True).stderr
    assert read_times(output) == [Fraction(number, 25) for number in range(400)]


def test_larger_frames_are_saved_more_often(clip, tmp_path, monkeypatch):
    monkeypatch.setattr(segments, "SEGMENT_PIXELS", 320 * 180 * 2)
    saved = []
    streamer.stylize(
        clip,
        tmp_path / "a.mp4",
        progress=lambda *_: saved.append(len(list(tmp_path.glob(".*/*.npz")))),
    )
    assert saved == [number // 2 for number in range(1, 13)]
