"""`streamer live` between real sources and real targets, all started here, on loopback."""

import json
import socket
import subprocess
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice, takewhile
from pathlib import Path

import av
import numpy as np
import pytest
from live_session import LIGHT, eventually, live
from media import beep_delays, free_port, gap, need, read_frames, run_streamer, scene, write_clapper

NGINX = Path(__file__).parents[1] / ".venv" / "nginx" / "usr"
KEY = "s3cret-key"
IN_SYNC = 0.07  # a frame and a block of sound


@pytest.fixture(scope="module")
def clapper(tmp_path_factory):
    return write_clapper(tmp_path_factory.mktemp("clips") / "clapper.mp4")


@contextmanager
def rtmp_server(folder, port):
    need((NGINX / "sbin" / "nginx").exists(), "nginx (`make rtmp-server`)")
    (folder / "nginx.conf").write_text(f"""
        load_module {NGINX}/lib/nginx/modules/ngx_rtmp_module.so;
        daemon off; master_process off; pid nginx.pid; events {{}}
        rtmp {{ access_log off; server {{
            listen 127.0.0.1:{port}; application live {{ live on; wait_key on; }}
        }} }}""")
    command = [NGINX / "sbin" / "nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    with subprocess.Popen(command) as server:
        try:
            eventually(lambda: listens(port))
            yield
        finally:
            server.kill()


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def problems(session):
    return " ".join(session.ask("state")["problems"])


def test_recordings_hls_and_the_pipe_at_once_with_sound_in_step_over_the_loop(clapper, tmp_path):
    files = [tmp_path / "a 100%.mp4", tmp_path / "b.MKV"]
    targets = [f"--to={target}" for target in (*files, f"{tmp_path}/hls 5%d/", "-")]
    with (
        (tmp_path / "piped.ts").open("wb") as pipe,
        live(clapper, *targets, "--strength=0", "--duration=6", stdout=pipe) as session,
    ):
        assert session.process.wait(60) == 0, session.log
    for path in (*files, tmp_path / "hls 5%d" / "index.m3u8", tmp_path / "piped.ts"):
        with av.open(f"file:{path}") as result:
            delays = beep_delays(result)
        assert len(delays) >= 5, path  # of six, so no target starts late
        assert np.abs(delays).max() < IN_SYNC, path
        assert read_frames(path)[0].colorspace == 1


def test_the_report_and_the_streamers_options(clapper, tmp_path):
    options = "--audio-delay=200", "--fps=10", "--threads=1", "--strength=0", "--duration=0:03"
    out = tmp_path / "out.mkv"
    report = json.loads(
        run_streamer("live", clapper, *LIGHT, *options, "--to", out, "--json").stdout
    )
    assert report.keys() >= {"frames", "seconds", "fps", "engine", "precision", "dropped"}
    assert report["frames"] + report["dropped"] == pytest.approx(30, abs=2)
    assert 0 < report["latency_ms"]["p50"] <= report["latency_ms"]["p99"]
    with av.open(out) as result:
        assert result.streams.video[0].guessed_rate == 10
        assert np.median(beep_delays(result)) == pytest.approx(0.2, abs=0.12)


def test_recordings_of_a_killed_process_still_play(clip, tmp_path):
    files = [tmp_path / f"out{suffix}" for suffix in (".mp4", ".mov", ".mkv", ".ts")]
    with live(clip, *(f"--to={path}" for path in files)) as session:
        session.paints(100)
    for path in files:
        with av.open(path) as result:
            assert gap([f.to_image() for f in islice(result.decode(video=0), 25)][24], scene()) > 15


def test_rtmp_is_steady_in_sync_and_outlives_its_server(clapper, tmp_path):
    port = free_port()
    url = f"rtmp://127.0.0.1:{port}/live/{KEY}"
    with live(clapper, "--to", url, "--bitrate", "600k", "--strength=0") as session:
        eventually(lambda: "refused" in problems(session))
        with rtmp_server(tmp_path, port):
            eventually(lambda: not problems(session))
            with av.open(url, timeout=20) as stream:
                video = stream.demux(video=0)
                first = next(packet for packet in video if packet.is_keyframe)
                packets = [first, *takewhile(lambda p: p.pts - first.pts < 4100, video)]
        keyframes = [packet.pts for packet in packets if packet.is_keyframe]
        assert np.diff(keyframes) == pytest.approx([2000, 2000], abs=50)
        seconds = (packets[-1].pts - first.pts) / 1000  # a busy machine may drop frames
        assert sum(p.size for p in packets[:-1]) * 8 / seconds == pytest.approx(600e3, rel=0.15)
        eventually(lambda: problems(session))
        session.paints(10)
        with rtmp_server(tmp_path, port):
            eventually(lambda: not problems(session))
            with av.open(url, timeout=20) as stream:
                assert np.abs(beep_delays(stream, 2.5)).max() < IN_SYNC
            assert KEY not in session.log + str(session.ask("state"))
            assert session.stop() == 130


@pytest.mark.slow
def test_a_lost_rtmp_source_shows_the_card_and_comes_back(clapper, tmp_path):
    port = free_port()
    url = f"rtmp://127.0.0.1:{port}/live/{KEY}"
    with live(clapper, "--to", url, "--strength=0"), live(url) as session:
        for _ in range(2):
            eventually(lambda: problems(session) and session.snapshot().std((0, 1)).max() < 1)
            with rtmp_server(tmp_path, port):
                session.paints(10)
                assert session.snapshot().std((0, 1)).max() > 3
        assert KEY not in session.log + str(session.ask("state"))


def test_targets_that_never_answer_hold_up_nothing(clip, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        url = f"rtmp://user:{KEY}@127.0.0.1:{mute.getsockname()[1]}/live/{KEY}"
        targets = "--to", url, "--to", "-", "--to", tmp_path / "out.mkv", "--bitrate=5M"
        with live(clip, *targets, stdout=subprocess.PIPE) as session:
            session.paints(75)
            session.stop()
            assert KEY not in session.log
    assert np.diff([frame.time for frame in read_frames(tmp_path / "out.mkv")]).max() < 1


def test_the_run_ends_when_its_only_pipe_is_closed(clip):
    with live(clip, "--to", "-", stdout=subprocess.PIPE) as session:
        assert session.process.stdout.read(188)[:1] == b"G"
        session.process.stdout.close()
        assert session.process.wait(30) == 1
        assert "error: the pipe: Broken pipe" in session.log


def test_an_http_source_plays_at_its_own_pace(clapper):
    handler = partial(SimpleHTTPRequestHandler, directory=clapper.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/{clapper.name}?password={KEY}"
        result = run_streamer("live", url, *LIGHT, "--duration=3", "--json")
        server.shutdown()
    report = json.loads(result.stdout)
    assert report["frames"] + report["dropped"] == pytest.approx(75, abs=6)


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["nothing.mp4"], 1, "no file or camera"),
        (["/dev/video99"], 1, "unplugged"),
        ([__file__], 1, "not a video"),
        ([f"srt://127.0.0.1/{KEY}"], 2, "cannot read srt"),
        (["demo", "--to", f"https://127.0.0.1/{KEY}"], 2, "cannot send to"),
        (["demo", "--to", f"127.0.0.1/live/{KEY}"], 2, "rtmp://"),
        (["demo", f"rtmp://127.0.0.1/live/{KEY}"], 2, "extra argument"),
        (["demo", "--to", "kept.mp4"], 2, "-y"),
        (["kept.mp4", "--to", "./kept.mp4", "-y"], 2, "is the input"),
        (["demo", "--to", "nowhere/out.mp4"], 2, "folder"),
        (["demo", "--strength", "2"], 2, "strength"),
        (["demo", "--microphone", "no such thing"], 2, "no microphone"),
    ],
)
def test_a_bad_request_gets_one_line_and_loses_nothing(tmp_path, arguments, status, cause):
    (tmp_path / "kept.mp4").write_text("mine")
    result = run_streamer("live", *LIGHT, *arguments, cwd=tmp_path)
    [line] = result.stderr.splitlines()
    assert (result.returncode, cause in line, KEY in line) == (status, True, False), line
    assert (tmp_path / "kept.mp4").read_text() == "mine"


def test_a_client_that_is_not_ffmpeg_can_play_the_stream(clapper, tmp_path):
    need((NGINX / "bin" / "rtmpdump").exists(), "rtmpdump (`make rtmp-server`)")
    url, saved = f"rtmp://127.0.0.1:{(port := free_port())}/live/{KEY}", tmp_path / "saved.flv"
    libraries = {"LD_LIBRARY_PATH": str(next(NGINX.glob("lib/*/librtmp.so.1")).parent)}
    with rtmp_server(tmp_path, port), live(clapper, "--to", url, "--strength=0", "--bitrate=200k"):
        command = [NGINX / "bin" / "rtmpdump", "--live", "--quiet", "-r", url, "-o", saved]
        with subprocess.Popen(command, env=libraries) as client:
            try:
                eventually(lambda: saved.exists() and saved.stat().st_size > 100_000)
            finally:
                client.terminate()
    with av.open(saved) as film:
        assert np.abs(beep_delays(film)).max() < IN_SYNC
