"""Stream keys, certificates, and what a live session lets out. Every server is on loopback."""

import os
import shutil
import socket
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress
from fractions import Fraction
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import av
import numpy as np
import pytest
from live_session import LIGHT, live
from media import gap, need, read_frames, run_streamer, scene, write_clip

from engines.compile.selection import EngineConfig
from engines.errors import StreamerError, UsageError
from engines.step.controls import Controls
from engines.styles.catalogue import find_style
from streamer.live.frames import live_shape
from streamer.live.inputs.sources import parse_source
from streamer.live.look import Look, settings_path
from streamer.live.network.addresses import with_secrets
from streamer.live.outputs.muxer import Encoding
from streamer.live.outputs.targets import parse_target
from streamer.live.painter import LivePainter
from streamer.live.running import make_looks
from streamer.regions import Region
from streamer.settings import Settings
from streamer.storage.inputs import Inputs


def certificate(folder, name):
    key, public = folder / f"{name}.key", folder / f"{name}.pem"
    request = (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=localhost"
    )
    command = [need(shutil.which("openssl"), "openssl"), *request.split()]
    subprocess.run([*command, "-keyout", key, "-out", public], check=True, capture_output=True)
    (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(public, key)
    return context, public


@contextmanager
def tls_listener(context):
    """Gives its port, and a list of what its one client says."""
    said = []

    def listen():
        with suppress(OSError), context.wrap_socket(server.accept()[0], True) as client:
            said.extend(client.recv(99))

    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(30)
        (thread := threading.Thread(target=listen)).start()
        yield server.getsockname()[1], said
        thread.join()


def frames_from(url):
    arrivals = parse_source(url, (320, 180), Fraction(25)).open(threading.Event())
    return sum(isinstance(arrival.frame, av.VideoFrame) for arrival in arrivals)


def send_to(url):
    parse_target(url, Inputs(), False).open(Encoding(live_shape(320, 180, Fraction(25))))


@pytest.mark.parametrize("trusted", [False, True])
@pytest.mark.parametrize(
    ("use", "scheme"),
    [(send_to, "rtmps"), (frames_from, "rtmps"), (frames_from, "rtsps"), (frames_from, "https")],
)
def test_only_a_trusted_server_is_spoken_to(tmp_path, monkeypatch, use, scheme, trusted):
    context, public = certificate(tmp_path, "own")
    if trusted:
        monkeypatch.setenv("SSL_CERT_FILE", str(public))
    with (
        tls_listener(context) as (port, said),
        pytest.raises((StreamerError, av.FFmpegError)) as caught,
    ):
        use(f"{scheme}://localhost:{port}/app/key")
    assert bool(said) == trusted
    assert trusted or "certificate" in str(caught.value)


@contextmanager
def https_server(folder, context):
    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            if self.path != "/moved/a.m3u8":
                return super().do_GET()
            self.send_response(302)
            self.send_header("Location", "/a.m3u8")
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        server.socket = context.wrap_socket(server.socket, True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"https://localhost:{server.server_port}"
        server.shutdown()


def test_each_part_of_a_playlist_needs_a_trusted_server(tmp_path, monkeypatch):
    context, public = certificate(tmp_path, "own")
    monkeypatch.setenv("SSL_CERT_FILE", str(public))
    (tmp_path / "key").write_bytes(bytes(range(16)))
    (tmp_path / "info").write_text(f"key\n{tmp_path / 'key'}\n")
    write_clip(tmp_path / "a.m3u8", muxer_options={"hls_key_info_file": str(tmp_path / "info")})
    write_clip(tmp_path / "a.mkv")
    with https_server(tmp_path, context) as url:
        assert [frames_from(f"{url}/{n}") for n in ("a.mkv", "a.m3u8", "moved/a.m3u8")] == [12] * 3
        with tls_listener(certificate(tmp_path, "other")[0]) as (port, said):
            playlist = (tmp_path / "a.m3u8").read_text()
            (tmp_path / "b.m3u8").write_text(
                playlist.replace("a0.ts", f"https://localhost:{port}/a0.ts")
            )
            with pytest.raises(StreamerError, match="certificate"):
                frames_from(f"{url}/b.m3u8")
        assert not said


def test_a_key_comes_from_the_environment_or_a_file(tmp_path, monkeypatch):
    monkeypatch.setenv("KEY", "s3cret")
    monkeypatch.setenv("URL", "rtmp://host/app/s3cret")
    (file := tmp_path / "my key.txt").write_bytes(b"\xef\xbb\xbfs3cret \r\n")
    for text in "rtmp://host/app/{env:KEY}", f"rtmp://host/app/{{file:{file}}}", "{env:URL}":
        assert with_secrets(text) == "rtmp://host/app/s3cret"
    file.write_text("s3cret", "utf-16")
    for text in "{env:KEY}", "rtmp://host/{env:NOT_SET}", f"rtmp://host/{{file:{file}}}":
        with pytest.raises(UsageError) as caught:
            with_secrets(text)
        assert "s3cret" not in str(caught.value)


@pytest.mark.parametrize(
    ("last", "given", "now"), [(0, {}, 1), (0.1, {}, 1), (0.8, {}, 0.8), (0, {"strength": 0}, 0)]
)
def test_the_raw_camera_is_not_remembered(last, given, now):
    make_looks(None, {"only": "person"}).change({"strength": last, "split": 1})
    look = make_looks(None, given).present[0]
    assert (look.strength, look.split, look.only) == (now, 0, None)


@pytest.mark.parametrize(
    "wanted",
    [{"region": None}, {"region": Region("background")}, {"background": find_style("udnie")}],
)
def test_while_an_engine_is_built_no_more_shows_than_is_stated(style, monkeypatch, wanted):
    monkeypatch.setattr(LivePainter, "_build", lambda *_: None)  # it never arrives
    person = {
        "controls": Controls(),
        "config": EngineConfig("openvino", brush=2),
        "region": Region("person"),
    }
    painter, room = LivePainter(Settings(style, **person), (320, 180)), np.s_[5:40, 250:315]
    planes = [scene()[..., 1].copy(), *np.full((2, 90, 160), 128, np.uint8)]

    def room_is_raw(settings):
        return gap(painter.paint(planes, settings, 0)[0][room], planes[0][room]) < 5

    assert room_is_raw(Settings(style, **person))
    assert not room_is_raw(Settings(find_style("monet"), **person | wanted))
    assert room_is_raw(Settings(style, **person))


def test_two_sessions_keep_each_others_presets():
    one, other = (make_looks(None, {}) for _ in range(2))
    one.set_preset("a", Look())
    other.set_preset("b", Look())
    one.change({"mirror": True})
    one.set_preset("c", Look())
    other.set_preset("a", None)
    assert set(make_looks(None, {}).presets) == {"b", "c"}


def test_released_settings_open_whole():
    shutil.copy(Path(__file__).parent / "formats" / "live-1.json", settings_path())
    looks = make_looks(None, {})
    assert looks.present[0] == Look(style="udnie", strength=0.8, mirror=True)
    assert looks.presets == {"raw": Look(strength=0, only="person", split=0.5)}


def test_a_recording_has_one_writer_and_a_stop_while_compiling_is_clean(
    clip, tmp_path, monkeypatch
):
    with live(clip, "--to", output := tmp_path / "same.mp4", "-y") as session:
        second = run_streamer("live", clip, *LIGHT, "--to", output, "-y", "--duration=1")
        assert (second.returncode, "another run" in second.stderr) == (1, True)
        session.ask("look", "PATCH", {"only": "background"})
        session.paints(8)
        assert session.stop() == 130
    assert len(read_frames(output)) > 8
    assert os.listdir(tmp_path) == [output.name]  # noqa: PTH208
