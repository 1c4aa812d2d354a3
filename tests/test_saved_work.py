"""Nothing that a run reads is overwritten, and no work is thrown away unasked."""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace

import pytest
from live_session import eventually
from media import (
    COMMAND,
    call_streamer,
    fill_the_disk_after,
    gap,
    mutated,
    read_rgb,
    read_times,
    run_streamer,
    save,
    scene,
    write_clip,
)
from PIL import Image, PngImagePlugin

import streamer
from engines.styles.file import write_styles
from streamer.media.writing import encoders

QUICK = {"brush": 2, "crf": 0}
FRAMES = 24


def stop_early(source, output, **options):
    """Leaves two segments of eight frames."""
    with (
        pytest.MonkeyPatch.context() as patch,
        pytest.raises(streamer.StreamerError, match="space"),
    ):
        fill_the_disk_after(18, patch, 8)
        streamer.stylize(source, output, **QUICK | options)
    return output.with_name(f".{output.name}.streamer")


@pytest.fixture(scope="module")
def stopped_once(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stopped")
    stop_early(write_clip(folder / "in.mp4", range(0, 40 * FRAMES, 40)), folder / "a.mp4")
    return folder


@pytest.fixture
def stopped(stopped_once, tmp_path):
    shutil.copytree(stopped_once, tmp_path, dirs_exist_ok=True)
    return tmp_path / "in.mp4", tmp_path / "a.mp4", tmp_path / ".a.mp4.streamer"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "command",
    [
        "stylize in.png art.png --style art.png",
        "stylize in.png art.png --style art.png:0.5,la-calanque:0.5",
        "stylize in.png art.png --background-style art.png",
        "stylize in.png link.png --only art.png",
        "stylize in.mp4 f%d.png --only f1.png",
        "stylize f%d.png f1.mp4/../f%02d.png",
        "stylize list.ffconcat in.mp4",
        "texture art.png --style art.png",
        "compile mine.safetensors --onnx mine.safetensors",
        "optimize in.png art.png -o a.png --preview link.png",
        "live in.mp4 --to link.mp4 --port 0",
        "live demo --only in.mp4 --to link.mp4 --port 0",
    ],
)
def test_no_command_writes_over_what_it_reads(tmp_path, monkeypatch, clip, style, command):
    monkeypatch.chdir(tmp_path)
    for name in "in.png", "art.png", "f1.png":
        save(tmp_path / name, scene())
    os.link("art.png", "link.png")
    os.link(shutil.copy(clip, "in.mp4"), "link.mp4")
    (tmp_path / "f1.mp4").mkdir()
    (tmp_path / "list.ffconcat").write_text("ffconcat version 1.0\r\nfile 'in.mp4'\r\n")
    write_styles(tmp_path / "mine.safetensors", [style])
    before = contents(tmp_path)
    with pytest.raises(streamer.UsageError, match="is the input"):
        call_streamer(*command.split(), "-y")
    assert contents(tmp_path) == before


def test_a_redirected_input_is_not_overwritten(clip, tmp_path):
    with open(source := shutil.copy(clip, tmp_path), "rb") as stdin:  # noqa: PTH123
        result = run_streamer("stylize", "-", source, "-y", stdin=stdin)
    assert (result.returncode, "is the input" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"style": "udnie"}, r"--style \(was starry-night"),
        ({"crf": 18, "strength": 0.5}, r"--strength \(was 1.0\), --crf \(was 0\)"),
        ({}, "the input"),
    ],
)
def test_another_job_is_refused_until_y_is_given(stopped, change, named):
    source, output, work = stopped
    if not change:
        write_clip(source, range(0, 400, 40))
    before = contents(work)
    with pytest.raises(streamer.UsageError, match=f"differs in {named}.*-y"):
        streamer.stylize(source, output, **QUICK | change)
    assert contents(work).items() >= {(p, c) for p, c in before.items() if c}
    assert streamer.stylize(source, output, overwrite=True, **QUICK | change).resumed_frames == 0


def test_a_job_keeps_its_plan_on_other_cores_another_engine_and_another_encoder(stopped, tmp_path):
    source, output = stopped[0], tmp_path / "b.mp4"
    other = replace(encoders.h264_encoder(320, 180), options={"preset": "ultrafast", "crf": "9"})
    with pytest.MonkeyPatch.context() as patch:  # as NVENC would be, with headers of its own
        patch.setattr(encoders, "h264_encoder", lambda *_: other)
        stop_early(source, output, strength=0, crf=9, engine="torch")
    report = streamer.stylize(source, output, strength=0, crf=9, brush=2, jobs=3)
    assert (report.frames, report.resumed_frames) == (FRAMES, 16)
    assert max(map(gap, read_rgb(output), read_rgb(source))) < 3
    assert read_times(output) == read_times(source)


@pytest.mark.parametrize("seed", range(8))
def test_damaged_work_is_painted_again_or_refused(stopped, seed):
    source, output, work = stopped
    names = "record", "00-000000.npz", "00-000001.npz", "00-000001.segment"
    content = (victim := work / names[seed % 4]).read_bytes()
    victim.write_bytes(
        mutated(content, random.Random(seed))
        if seed < 4
        else content[: seed % 2 * len(content) // 2]
    )
    if victim.name == "record":
        with pytest.raises(streamer.UsageError, match="cannot be continued"):
            streamer.stylize(source, output, **QUICK)
    else:
        report = streamer.stylize(source, output, **QUICK)
        assert report.resumed_frames == (8 if "000001" in victim.name else 0)
        assert read_times(output) == read_times(source)


def test_only_the_last_snapshots_are_kept_and_work_goes_on_without_one(stopped, tmp_path):
    source, output, work = stopped
    (work / "00-000001.state").write_bytes(b"damaged")
    with pytest.MonkeyPatch.context() as patch, pytest.raises(streamer.StreamerError):
        fill_the_disk_after(23, patch, 2)
        streamer.stylize(source, output, **QUICK)
    assert sorted(path.stem for path in work.glob("*.state")) == ["00-000003", "00-000004"]
    assert streamer.stylize(source, output, **QUICK).resumed_frames == 22
    assert read_times(output) == read_times(source)


def test_an_input_that_is_replaced_meanwhile_is_not_mixed_in(clip, tmp_path):
    source = write_clip(tmp_path / "in.mp4", sound="aac")

    def replace_it(done, _):
        if done == 3:
            os.replace(shutil.copy(clip, tmp_path / "new.mp4"), source)  # noqa: PTH105

    with pytest.raises(streamer.StreamerError, match="changed while"):
        streamer.stylize(source, tmp_path / "a.mp4", progress=replace_it, **QUICK)
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize(
    ("how", "output"),
    [
        (signal.SIGKILL, "-"),
        (signal.SIGINT, "-"),
        pytest.param(signal.SIGINT, "a.mp4", marks=pytest.mark.slow),
    ],
)
def test_a_stopped_pipe_leaves_no_copy_and_tells_the_truth(long_clip, tmp_path, how, output):
    (temporary := tmp_path / "tmp").mkdir()
    command = [*COMMAND, "stylize", "-", output, "--brush=2", "--duration=12"]
    options = {"cwd": tmp_path, "env": os.environ | {"TMPDIR": str(temporary)}}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with (
        long_clip.open("rb") as stdin,
        subprocess.Popen(command, stdin=stdin, **pipes, **options) as process,
    ):
        if output == "-":
            assert process.stdout.read(1)
        else:
            eventually(lambda: list(tmp_path.rglob("*.unfinished")))
        assert all(path.is_symlink() for path in temporary.rglob("the pipe"))
        process.send_signal(how)
        message = process.communicate()[1].decode()
    eventually(lambda: not list(temporary.iterdir()))
    assert ("continues" in message) == ("partial" in message) == (output != "-")
    if output != "-":
        again = subprocess.run(command, input=long_clip.read_bytes(), **pipes, **options)
        assert b"continuing after" in again.stderr


@pytest.mark.parametrize("seconds", [0, 0.1])
def test_ctrl_c_while_the_libraries_load_is_one_line(long_clip, tmp_path, seconds):
    command = [*COMMAND, "stylize", long_clip, tmp_path / "a.mp4"]
    env = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=env) as process:
        next(line for line in process.stderr if "numpy" in line)
        time.sleep(seconds)
        process.send_signal(signal.SIGINT)
        said = [line for line in process.stderr if not line.startswith("import time")]
    assert (process.returncode, [line[:11] for line in said]) == (130, ["interrupted"])


@pytest.mark.parametrize("place", ["main.get_command", "core.TyperCommand.parse_args"])
def test_ctrl_c_while_the_options_are_read_is_one_line(place):
    program = f"""
import signal, typer.main, streamer.__main__
typer.{place} = lambda *_: signal.raise_signal(signal.SIGINT)
streamer.__main__.main()
"""
    result = subprocess.run([sys.executable, "-c", program, "styles"], capture_output=True)
    assert (result.returncode, result.stderr) == (130, b"interrupted\n")


def shown(folder):
    return {path.relative_to(folder).as_posix() for path in folder.glob("[!.]*")}


def test_a_new_file_with_an_old_stem_is_painted(tmp_path):
    (source := tmp_path / "in").mkdir()
    write_clip(source / "clip.avi", [0, 40])
    streamer.stylize(source, output := tmp_path / "out", **QUICK)
    write_clip(source / "clip.mp4", [0, 40, 80])
    assert streamer.stylize(source, output, **QUICK).files == 1
    lengths = {name: len(read_times(output / name)) for name in shown(output)}
    assert lengths == {"clip.avi.mp4": 2, "clip.mp4": 3}


def test_a_folder_painted_otherwise_is_not_taken_for_done(clip, tmp_path):
    (source := tmp_path / "in").mkdir()
    shutil.copy(clip, source)
    streamer.stylize(source, output := tmp_path / "out", **QUICK)
    assert streamer.stylize(source, output, **QUICK).failures == ()
    [failure] = streamer.stylize(source, output, "udnie", **QUICK).failures
    assert "--style (was starry-night" in failure
    assert streamer.stylize(source, output, "udnie", overwrite=True, **QUICK).files == 1


def test_a_folder_within_its_output_loses_no_source(clip, tmp_path):
    (tmp_path / "2020" / "2020").mkdir(parents=True)
    sources = [shutil.copy(clip, tmp_path / name) for name in ("2020/v.mp4", "2020/2020/v.mp4")]
    [failure] = streamer.stylize(tmp_path / "2020", tmp_path, overwrite=True, **QUICK).failures
    assert "is the input" in failure
    assert {path.read_bytes() for path in sources} == {clip.read_bytes()}


def test_linked_folders_and_long_text_chunks_are_painted(tmp_path):
    (text := PngImagePlugin.PngInfo()).add_text("history", "x" * 3_000_000, zip=True)
    (source := tmp_path / "in").mkdir()
    Image.fromarray(scene()).save(source / "edited.png", pnginfo=text)
    (source / "linked").symlink_to(save(tmp_path / "elsewhere" / "b.png", scene()).parent)
    (source / "loop").symlink_to(source)
    report = streamer.stylize(source, output := tmp_path / "out", brush=2)
    assert (report.failures, shown(output)) == ((), {"edited.png", "linked"})
    assert shown(output / "linked") == {"b.png"}


def test_two_workers_share_a_folder(tmp_path):
    (source := tmp_path / "in").mkdir()
    for number in range(4):
        write_clip(source / f"{number}.mp4", range(0, 400, 40))
    command = [*COMMAND, "stylize", source, tmp_path / "out", "--brush=2", "--json"]
    runs = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(2)]
    assert sum(json.loads(run.communicate()[0])["files"] for run in runs) == 4
    assert [run.returncode for run in runs] == [0, 0]
