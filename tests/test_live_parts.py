"""The live session's clocks, governor, painter, settings and devices."""

import errno
import io
import os
import socket
import subprocess
import sys
import time
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from live_session import eventually
from media import gap, read_frames, scene, write_clip
from PIL import Image

from engines.colour import YuvCoding
from engines.compile.selection import EngineConfig
from engines.errors import StreamerError, UsageError
from engines.step.controls import Controls
from engines.styles.catalogue import find_style
from streamer.cli.live import parse_bitrate
from streamer.failures import without_secrets
from streamer.live.frames import COLOURS, JPEG_CODING, Picture, live_shape, recode
from streamer.live.governor import Governor, ladder
from streamer.live.inputs import devices, sources
from streamer.live.look import settings_path
from streamer.live.menu import Menu
from streamer.live.outputs import virtual_camera
from streamer.live.outputs.muxer import Address, Encoding
from streamer.live.outputs.relay import Relay
from streamer.live.outputs.targets import Sink, recording
from streamer.live.painter import FADE_SECONDS, LivePainter
from streamer.live.running import make_looks
from streamer.live.session import LiveSession, Plan
from streamer.live.timing import Cadence, Timeline
from streamer.live.web import server
from streamer.session import Session
from streamer.settings import Settings
from streamer.sizes import parse_size
from streamer.times import parse_duration, parse_rate

CHOICE = EngineConfig("openvino", brush=2)


def planes_in(coding, rgb):
    yuv = cv2.split(cv2.transform(rgb, coding.matrices[0] / [255, 255, 255, 1]))
    return [yuv[0], yuv[1][::2, ::2], yuv[2][::2, ::2]]


@given(colour=st.tuples(*[st.integers(0, 255)] * 3), full_range=st.booleans())
def test_recoding_keeps_every_colour(colour, full_range):
    rgb, old = np.full((4, 6, 3), colour, np.uint8), YuvCoding(full_range=full_range)
    recoded = recode(planes_in(old, rgb), old, JPEG_CODING)
    assert max(map(gap, recoded, planes_in(JPEG_CODING, rgb))) <= 2


@given(st.lists(st.floats(-0.3, 0.3), min_size=1, max_size=60))
def test_jitter_neither_drops_nor_repeats_a_frame(jitter):
    cadence = Cadence(Fraction(30))
    places = [list(cadence.places((n + late) / 30)) for n, late in enumerate(jitter)]
    assert places == [[n] for n in range(len(jitter))]


@given(source_fps=st.floats(8, 120))
def test_any_source_rate_becomes_an_even_one_that_keeps_time(source_fps):
    cadence = Cadence(Fraction(30))
    places = [p for n in range(200) for p in cadence.places(n / source_fps)]
    assert places == list(range(len(places)))
    assert places[-1] == pytest.approx(199 / source_fps * 30, abs=1.01)


@given(st.lists(st.tuples(st.floats(-100, 100), st.floats(0, 3)), max_size=30))
def test_a_live_source_never_builds_up_delay_whatever_its_clock_does(steps):
    timeline, stored, now = Timeline(paced=False), 0, 1000
    for jump, wait in steps:
        stored, now = stored + jump, now + wait
        assert -1e-6 <= now - timeline.place(stored, now) <= 0.51


def simulate(costs_ms, seconds, governor):
    """A 30 fps source, and each step's cost. Returns the step at each frame."""
    now, steps = getattr(governor, "now", 0), []
    ends, owed = now + seconds, 0
    while now < ends:
        cost = costs_ms[governor.step] / 1000
        dropped, owed = divmod(owed + max(cost * 30 - 1, 0), 1)
        governor.note(now, now + cost, int(dropped))
        now += max(cost, 1 / 30)
        steps.append(governor.step)
    governor.now = now
    return steps


def test_the_governor_steps_down_when_behind_and_back_up_later():
    governor = Governor(3)
    assert set(simulate([30, 18, 11], 60, governor)) == {0}
    assert simulate([90, 50, 28], 6, governor)[-1] == 2
    assert simulate([24, 15, 9], 15, governor)[-1] == 0


def test_the_governor_does_not_keep_trying_a_step_that_is_too_slow():
    assert np.count_nonzero(np.diff(simulate([45, 15], 300, Governor(2)))) <= 11


def test_the_ladder_gives_up_quality_before_stroke_size():
    steps = [(step.quality, round(step.brush, 1)) for step in ladder(EngineConfig(quality="best"))]
    assert steps == [("best", 1), ("fast", 1), ("fast", 1.4), ("fast", 2)]


def test_styles_cross_fade_from_the_next_frame(style):
    painter, udnie = (
        LivePainter(Settings(style, Controls(), CHOICE), (320, 180)),
        find_style("udnie"),
    )
    planes = planes_in(COLOURS.coding, scene())
    before = painter.paint(planes, Settings(style, Controls(), CHOICE), 0)[0]
    during = painter.paint(planes, Settings(udnie, Controls(), CHOICE), 0)[0]
    time.sleep(FADE_SECONDS)
    after = painter.paint(planes, Settings(udnie, Controls(), CHOICE), 0)[0]
    assert 0.5 < gap(before, during) < gap(before, after) / 2


@pytest.mark.parametrize("change", ["network", "step"])
@pytest.mark.slow
def test_painting_goes_on_while_another_engine_is_built(style, change):
    config = EngineConfig("openvino", brush=1.4)
    painter = LivePainter(Settings(style, Controls(), config), (320, 180))
    planes, first, painted = planes_in(COLOURS.coding, scene()), painter.session, []
    if change == "step":
        painter._governor.step = 1
    else:
        style = find_style(Path(__file__).parent / "formats" / "style-1.safetensors")

    def switched():
        painted.append(painter.paint(planes, Settings(style, Controls(), config), 0))
        return painter.session is not first

    eventually(switched, 90)
    assert len(painted) > 1
    assert {frame[0].shape for frame in painted} == {(180, 320)}
    assert painter.session.settings.style.network.digest == style.network.digest


def run_session(source, destinations, tmp_path, seconds=1.0, look=None, config=CHOICE, **options):
    session = LiveSession(
        Plan(str(source), destinations, config, tmp_path, **options),
        make_looks(None, look or {}),
    )
    session.start()
    session.run(seconds)
    assert session.close() == []
    return session


def test_if_painting_fails_every_output_gets_the_card_and_never_the_camera(
    clip, tmp_path, monkeypatch
):
    monkeypatch.setattr(Session, "stylize", lambda *_: 1 / 0)
    monkeypatch.setattr(LivePainter, "_build", lambda *_: None)
    seen = []
    spy = SimpleNamespace(write=seen.append, close=lambda: None)
    session = run_session(clip, [Sink("spy", lambda _: spy)], tmp_path)
    pictures = [Picture(session.snapshot(unpainted=True), 0, None)]
    pictures += filter(None, [session.feed.pictures.take()])
    pictures += [item for item in seen if isinstance(item, Picture)]
    assert len(pictures) > 10
    assert all(p.unpainted is None and np.ptp(p.planes[0]) == 0 for p in pictures)
    assert session.state()["problems"] == ["painting failed: division by zero"]


@pytest.mark.parametrize(
    ("stored", "size", "shown"),
    [
        ((1920, 1080), None, (1280, 720)),
        ((320, 240), None, (320, 240)),
        ((180, 320), "90p", (90, 160)),
    ],
)
def test_the_output_takes_the_sources_shape_and_colours(tmp_path, stored, size, shown):
    source = write_clip(tmp_path / "in.mp4", [0], size=stored, full_range=True)
    options = {"size": size and parse_size(size), "config": EngineConfig("torch", brush=2)}
    run_session(
        source, [recording(tmp_path / "out.mkv")], tmp_path, look={"strength": 0}, **options
    )
    last = read_frames(tmp_path / "out.mkv")[-1].to_ndarray(format="rgb24")
    assert last.shape[1::-1] == shown
    assert gap(last, scene(0, *shown)) < 6


@pytest.mark.parametrize("name", ["pauses.mkv", "photo.heic"])
def test_a_file_that_holds_a_frame_is_not_taken_for_lost(tmp_path, name):
    if name.endswith("mkv"):
        write_clip(tmp_path / name, [0, 40, 1600])
    else:
        pillow_heif.from_pillow(Image.fromarray(scene())).save(tmp_path / name)
    seen = []
    spy = SimpleNamespace(write=seen.append, close=lambda: None)
    run_session(tmp_path / name, [Sink("spy", lambda _: spy)], tmp_path, 1.5)
    assert len(seen) > 15
    assert all(np.ptp(picture.planes[0]) for picture in seen)


def test_a_microphone_replaces_the_sources_sound(clip, tmp_path, monkeypatch):
    monkeypatch.setattr(devices, "find_device", lambda *_: devices.Device("0", "Tone"))
    tone = "sine=440:sample_rate=16000,arealtime"
    monkeypatch.setattr(devices, "open_microphone", lambda _: av.open(tone, format="lavfi"))
    run_session(clip, [recording(tmp_path / "out.mkv")], tmp_path, 2, microphone="Tone")
    with av.open(tmp_path / "out.mkv") as result:
        samples = np.hstack([frame.to_ndarray()[0] for frame in result.decode(audio=0)])
    assert np.abs(np.fft.rfft(samples[24000:72000])).argmax() == pytest.approx(440, abs=8)


def test_settings_saved_by_hand_are_read_and_damaged_ones_are_kept_aside(caplog):
    settings_path().write_text('{"look": {"style": "udnie"}}', encoding="utf-8-sig")
    assert make_looks(None, {}).present[0].style == "udnie"
    settings_path().write_text('{"look": {"style": "a style file of last time", "mirror": true}}')
    assert make_looks(None, {}).present[1].style.name == "starry-night"
    settings_path().write_text('{"presets": ')
    make_looks(None, {}).change({"mirror": True})
    assert settings_path().with_suffix(".damaged").read_text() == '{"presets": '
    assert "set aside" in caplog.text


def test_any_address_but_loopback_gets_a_token(monkeypatch):
    class Everywhere(socket.socket):  # so that the test itself listens nowhere
        def getsockname(self):
            return "0.0.0.0", 8765

    monkeypatch.setattr(server, "_listen", lambda *_: Everywhere())
    first, second = (server.Server("0.0.0.0", None).url for _ in range(2))
    assert first != second
    assert len(first.partition("#token=")[2]) >= 32


@pytest.mark.parametrize(
    "url",
    ["rtmp://host/app/KEY", "rtsp://me:KEY@host/1", "rtsp://me:K@E/Y@host/1", "https://host?a=KEY"],
)
def test_only_the_host_of_a_url_is_shown(url):
    assert without_secrets(f"at {url} now").replace(url.partition(":")[0], "") == "at ://host now"


def test_numbers_as_streamers_write_them():
    assert set(map(parse_bitrate, ["4500", "4500k", "4.5M", "4500 kbps", "4500000"])) == {4_500_000}
    assert set(map(parse_duration, ["90", "90s", "1:30", "0:01:30.0", "1.5m"])) == {90}
    assert set(map(parse_rate, ["29.97", "30000/1001"])) == {Fraction(30000, 1001)}
    for parse in parse_bitrate, parse_duration, parse_rate:
        for text in "", "0", "-5", "fast", "1/0":
            with pytest.raises(UsageError):
                parse(text)


@pytest.mark.parametrize(
    ("system", "listed", "opened"),
    [
        ("linux", "/dev/video2", ("/dev/video2", "v4l2", {"input_format": "mjpeg"})),
        ("win32", "@device_pnp_x", ("video=@device_pnp_x", "dshow", {})),
        ("darwin", "1", ("1:none", "avfoundation", {"pixel_format": "nv12"})),
    ],
)
def test_a_camera_is_found_by_name_and_asked_for_its_fast_mode_first(
    monkeypatch, system, listed, opened
):
    calls = []

    def refuse(address, format, container_options):
        calls.append((address, format, container_options))
        raise av.error.ArgumentError(errno.EINVAL, "Invalid argument")

    camera = SimpleNamespace(name=listed, description="Logitech C920", media_types=[])
    monkeypatch.setattr(sys, "platform", system)
    monkeypatch.setattr(av, "enumerate_input_devices", lambda _: [camera])
    monkeypatch.setattr(av, "open", refuse)
    assert devices.find_device("video", "0") == devices.find_device("video", "c920")
    with pytest.raises(av.FFmpegError):
        next(sources.parse_source("c920", (1280, 720), Fraction(30)).open(None))
    assert calls[0] == (*opened[:2], opened[2] | {"video_size": "1280x720", "framerate": "30"})
    assert "video_size" not in calls[-1][2]


@pytest.mark.parametrize(
    ("number", "cause"),
    [(errno.EBUSY, "busy"), (errno.EACCES, "forbidden"), (errno.ENODEV, "unplugged")],
)
def test_a_camera_that_fails_says_why(number, cause):
    with pytest.raises(StreamerError, match=f"^[^,]*is {cause}"), devices.device_causes():
        av.error.err_check(-number)


def test_the_loopback_camera_gets_raw_frames_in_a_webcams_colours(tmp_path, monkeypatch):
    real_open = av.open
    with monkeypatch.context() as patch:  # no device can be had here, so a file takes its place
        patch.setattr(av, "open", lambda *_: real_open(tmp_path / "raw.nut", "w"))
        camera = virtual_camera._open_loopback("/dev/video9", live_shape(320, 180, Fraction(30)))
    camera.write(Picture(planes_in(COLOURS.coding, scene()), 0, None))
    camera.close()
    [frame] = read_frames(tmp_path / "raw.nut")
    assert gap(frame.to_ndarray(format="rgb24"), scene()) < 3.5


def test_a_mask_video_begins_again_when_the_source_loops(clip, monkeypatch, tmp_path):
    times, analyse = [], Session.analyse
    monkeypatch.setattr(Session, "analyse", lambda *a: times.append(a[2]) or analyse(*a))
    run_session(clip, [], tmp_path, 1.5)
    assert max(times) < 0.48  # the clip's length
    assert np.count_nonzero(np.diff(times) < 0) >= 2


def test_the_virtual_cameras_switch_works_and_is_remembered(clip, tmp_path, monkeypatch):
    def started():
        session = LiveSession(Plan(str(clip), [], CHOICE, tmp_path), make_looks(None, {}))
        session.start()
        session.run(0.5)
        return session

    monkeypatch.setattr(devices, "loopback_devices", list)
    session = started()
    assert "v4l2loopback" in session.state()["virtual_camera"]["missing"]
    with pytest.raises(StreamerError, match="no virtual camera"):
        session.use_virtual_camera(True)
    monkeypatch.setattr(devices, "loopback_devices", lambda: ["/dev/video9"])
    sent, closed = [], []
    camera = virtual_camera.VirtualCamera(sent.append, lambda: closed.append(True))
    monkeypatch.setattr(virtual_camera, "_open_loopback", lambda *_: camera)
    session.use_virtual_camera(True)
    session.close()
    sent.clear()

    session = started()
    assert session.state()["virtual_camera"]["on"]
    session.use_virtual_camera(False)
    assert (len(sent) > 1, len(closed), session.targets.all) == (True, 2, [])
    session.close()


@given(st.lists(st.text(min_size=1, max_size=50), min_size=1, max_size=4))
def test_no_painting_replaces_another_whatever_their_names(tmp_path_factory, names):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STREAMER_MODELS", str(folder := tmp_path_factory.mktemp("own")))
        menu, kept = Menu({}), []
        for level, name in enumerate([*names, names[0], "../up.png"]):
            Image.new("L", (4, 4), level).save(file := io.BytesIO(), "png")
            kept.append(menu.add_painting(name, file.getvalue()))
        assert sorted(Menu({})) == sorted(kept) == sorted(set(kept))
        assert [path.name for path in folder.iterdir()] == ["styles"]


def test_two_styles_are_restored_but_never_with_the_room_left_bare(tmp_path):
    make_looks(None, {"background_style": "udnie"}).change({})
    assert make_looks(None, {}).present[1].background.name == "udnie"
    gone = Path(__file__).parent / "formats" / "style-1.safetensors"
    make_looks(None, {"background_style": gone}).change({"person_strength": 0.1})
    looks = make_looks(None, {})
    assert (looks.present[1].region, looks.offered) == (None, {"person_strength": 0.1})


def test_what_a_library_prints_in_the_relay_is_not_taken_for_a_failure(tmp_path, monkeypatch):
    noise = "objc[1]: Class AVFFrameReceiver is implemented in both"
    (tmp_path / "sitecustomize.py").write_text(f"import os; os.write(2, b'{noise}\\n')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    shape = live_shape(320, 180, Fraction(30))
    relay = Relay(Address("a.ts", "mpegts", {"unheard_of": "1"}), Encoding(shape), tmp_path)
    relay.write(Picture(planes_in(COLOURS.coding, scene()), 0, None))
    relay.close()
    assert len(read_frames(tmp_path / "a.ts")) == 1
    with pytest.raises(StreamerError, match=r"^No such file"):
        Relay(Address("missing/a.ts", "mpegts"), Encoding(shape), tmp_path)


@pytest.mark.parametrize("system", ["win32", "darwin"])
def test_cameras_keep_the_systems_order_and_our_own_output_is_never_the_default(
    monkeypatch, system
):
    listed = {"@sw": "OBS Virtual Camera", "@device_pnp_long": "Built in", "@usb": "C920"}
    found = [
        SimpleNamespace(name=k, description=v, media_types=["video"]) for k, v in listed.items()
    ]
    monkeypatch.setattr(sys, "platform", system)
    monkeypatch.setattr(av, "enumerate_input_devices", lambda _: found)
    assert [x.name for x in devices.list_devices("video")] == ["Built in", "C920", listed["@sw"]]
    assert devices.default_camera().name == "Built in"


def test_a_remembered_style_that_cannot_paint_gives_way_to_the_default(style, clip, tmp_path):
    looks, odd = make_looks(None, {}), replace(style.network, settings={"depth": 3})
    looks.change({"style": looks.menu.add_style("odd", replace(style, network=odd))})
    assert run_session(clip, [], tmp_path, 0.3).state()["look"].style == "starry-night"
    with pytest.raises(UsageError, match="does not hold a network"):
        LiveSession(Plan(str(clip), [], CHOICE, tmp_path), make_looks("odd", {}))


def test_encoders_may_start_while_a_source_is_opened(clip, tmp_path):
    """Changing PyAV's log level while another thread logs is a segmentation fault."""
    program = """
import sys, threading, av
from fractions import Fraction
from streamer.live.frames import live_shape
from streamer.live.outputs.muxer import Address, Encoding, Muxer
from streamer.media.reading.display import Display

def record():
    for _ in range(100):
        Muxer(Address(sys.argv[2], "mp4"), Encoding(live_shape(64, 64, Fraction(25)))).close()

sys.setswitchinterval(1e-4)
source = av.open(sys.argv[1])
(recorder := threading.Thread(target=record)).start()
while recorder.is_alive():
    Display(source.streams.video[0])
"""
    command = [sys.executable, "-c", program, clip, tmp_path / "out.mp4"]
    assert subprocess.run(command, capture_output=True, check=True).stderr == b""
