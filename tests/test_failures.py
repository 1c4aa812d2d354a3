"""Each failure is one line and a status, and nothing of the user's is lost."""

import errno
import os
import resource
import signal
import subprocess
import threading
import time

import av
import pytest
from media import COMMAND, read_frames, read_sound, read_times, run_streamer, write_clip
from PIL import Image

import streamer
from streamer.media.writing.segments import SegmentWriter


def assert_refused(result, status, words):
    assert result.returncode == status
    assert result.stdout == ""
    [line] = result.stderr.splitlines()
    assert line.startswith("error: ")
    assert words in line


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("in.mp4", None, "No such file"),
        ("in.mp4", b"", "not a video"),
        ("in.mp4", b"plain words\n" * 99, "not a video"),
        ("in.txt", b"plain words\n" * 999, "no video"),
        ("in.png", b"plain words\n" * 99, "no frame"),
    ],
)
def test_input_that_is_no_video(tmp_path, name, content, words):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    assert_refused(run_streamer("stylize", tmp_path / name, tmp_path / "out.mp4"), 1, words)
    assert {path.name for path in tmp_path.iterdir()} <= {name}


@pytest.mark.parametrize(
    ("name", "muxer_options"),
    [
        ("in.mp4", {}),
        ("in.mp4", {"movflags": "faststart"}),
        ("in.mkv", {}),
        ("in.avi", {}),
    ],
)
def test_truncated_input(tmp_path, name, muxer_options):
    source = write_clip(tmp_path / name, range(0, 4000, 40), muxer_options=muxer_options)
    os.truncate(source, source.stat().st_size * 6 // 10)
    assert_refused(run_streamer("stylize", source, tmp_path / "out.mp4"), 1, "cut short")
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize(("name", "muxer_options"), [("in.ts", {}), ("in.mkv", {"live": "1"})])
def test_a_recording_of_unstated_length_is_painted_to_its_end(tmp_path, name, muxer_options):
    source = write_clip(tmp_path / name, range(0, 4000, 40), muxer_options=muxer_options)
    os.truncate(source, source.stat().st_size * 8 // 10)
    assert streamer.stylize(source, tmp_path / "out.mp4").frames == len(read_frames(source))


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["out.mp4", "--style", "sunflowers"], 2, "starry-night"),
        (["out.mp4", "--style", __file__], 2, "not a style file"),
        (["out.mp4", "--strength", "nan"], 2, "from 0 to 1"),
        (["out.mp4", "--strength", "half"], 2, "--strength"),
        (["out.mp4", "--no-such-option"], 2, "--no-such-option"),
        (["out.mp4", "--engine", "abacus"], 2, "openvino"),
        (["out.mp4", "--engine", "torch", "--precision", "int8"], 1, "only fp32"),
        (["out.xyz"], 2, ".mp4"),
        (["missing/out.mp4"], 1, "no folder"),
        (["x" * 300 + ".mp4"], 1, "too long"),
        ([".", "-y"], 2, "end the name"),
    ],
)
def test_bad_requests(clip, tmp_path, arguments, status, words):
    assert_refused(run_streamer("stylize", clip, *arguments, cwd=tmp_path), status, words)
    assert list(tmp_path.iterdir()) == []


def test_an_existing_file_needs_y_and_stays_private(clip, tmp_path):
    (output := tmp_path / "out.mp4").write_text("precious")
    output.chmod(0o600)
    assert_refused(run_streamer("stylize", clip, output), 2, "-y")
    assert output.read_text() == "precious"
    assert run_streamer("stylize", clip, output, "-y").returncode == 0
    assert len(read_frames(output)) == 12
    assert output.stat().st_mode & 0o777 == 0o600


def test_a_file_that_appears_meanwhile_is_kept_and_so_is_the_work(clip, tmp_path):
    output = tmp_path / "out.mp4"
    with pytest.raises(streamer.StreamerError, match=r"out\.partial\.mp4"):
        streamer.stylize(clip, output, progress=lambda *_: output.write_text("precious"))
    assert output.read_text() == "precious"
    assert len(read_frames(tmp_path / "out.partial.mp4")) == 12


@pytest.mark.parametrize("link", [None, os.link, os.symlink])
def test_the_input_is_never_overwritten(tmp_path, link):
    source = output = write_clip(tmp_path / "in.mp4", [0])
    if link:
        link(source, output := tmp_path / "other.mp4")
    with pytest.raises(streamer.UsageError, match="is the input"):
        streamer.stylize(source, output, overwrite=True)


def test_a_write_that_the_system_refuses_keeps_the_old_file(clip, long_clip, tmp_path):
    output = streamer.stylize(clip, tmp_path / "out.mp4").output
    before = output.read_bytes()

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    result = run_streamer("stylize", long_clip, output, "-y", preexec_fn=limit_file_size)
    assert_refused(result, 1, f"cannot write {output}")
    assert output.read_bytes() == before
    assert list(tmp_path.iterdir()) == [output]


def test_a_full_disk_stops_every_thread(long_clip, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(SegmentWriter, "write", full)
    with pytest.raises(streamer.StreamerError, match="No space left"):
        streamer.stylize(long_clip, tmp_path / "out.mp4")
    for thread in threading.enumerate():
        if thread.name in ("capture", "encoder"):
            thread.join(1)
            assert not thread.is_alive()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_leaves_a_playable_partial_file(long_clip, tmp_path, how):
    (earlier := tmp_path / "out.partial.mp4").write_text("precious")
    command = [*COMMAND, "stylize", long_clip, tmp_path / "out.mp4"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not list(tmp_path.glob(".*/*.unfinished")):
            time.sleep(0.05)
        with pytest.raises(streamer.StreamerError, match="another run"):
            streamer.stylize(long_clip, tmp_path / "out.mp4")
        process.send_signal(how)
        message = process.communicate(timeout=60)[1]
    partial = tmp_path / "out.partial-2.mp4"
    assert process.returncode == 130
    assert str(partial) in message
    assert set(tmp_path.glob("[!.]*")) == {earlier, partial}
    assert earlier.read_text() == "precious"
    times = read_times(partial)
    assert times == read_times(long_clip)[: len(times)]
    assert abs(read_sound(partial)[-1][0] - times[-1]) < 0.05


def test_cover_art_is_not_a_film(tmp_path):
    with av.open(source := tmp_path / "song.mp3", "w") as song:
        sound = song.add_stream("mp3", 44100)
        cover = song.add_stream("png", width=8, height=8, pix_fmt="rgb24")
        cover.disposition = av.stream.Disposition.attached_pic
        song.mux(cover.encode(av.VideoFrame(8, 8, "rgb24")) + cover.encode(None))
        silence = av.AudioFrame("s16", "stereo", 44100)
        silence.rate = 44100
        song.mux(sound.encode(silence) + sound.encode(None))
    with pytest.raises(streamer.StreamerError, match="no video"):
        streamer.stylize(source, tmp_path / "out.mp4")


def test_a_picture_past_the_limit(tmp_path):
    Image.new("L", (8193, 2)).save(tmp_path / "in.png")
    with pytest.raises(streamer.StreamerError, match="8192"):
        streamer.stylize(tmp_path / "in.png", tmp_path / "out.png")
