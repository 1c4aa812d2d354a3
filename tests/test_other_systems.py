"""Each system's devices, processes and files, against stand-ins written from their sources."""

import errno
import subprocess
import sys
import threading
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import av
import pytest

from engines.errors import StreamerError
from engines.files import write_whole
from streamer.children import start_shielded
from streamer.live.inputs import devices, sources
from streamer.storage.destination import Destination
from streamer.storage.inputs import Inputs


def listing(monkeypatch, system, kind, found):
    listed = [SimpleNamespace(name=k, description=v, media_types=[kind]) for k, v in found.items()]
    monkeypatch.setattr(sys, "platform", system)
    monkeypatch.setattr(av, "enumerate_input_devices", lambda _: listed)
    monkeypatch.setattr(devices, "_point_to_alsa", lambda: True)


def opened_microphone(monkeypatch, wanted):
    monkeypatch.setattr(av, "open", lambda address, **_: address)
    return devices.open_microphone(devices.find_device("audio", wanted))


def test_a_pc_with_no_microphone_still_lists_its_cameras(monkeypatch, request):
    request.addfinalizer(lambda: av.logging.set_level(None))

    def log_devices(address, format, container_options):
        assert (format, container_options) == ("dshow", {"list_devices": "true"})
        # In pieces, as libavdevice/dshow.c writes them.
        for name, address in ("OBS Virtual Camera", "@device_sw_{86}"), ('HD "Pro" (2)', "@pnp"):
            for piece in f'"{name}"', " (video", ")", "\n", f'  Alternative name "{address}"\n':
                av.logging.log(av.logging.INFO, "dshow", piece)
        raise av.ExitError(1414092869, "Immediate exit requested")

    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setattr(av, "enumerate_input_devices", lambda _: av.error.err_check(-errno.EIO))
    monkeypatch.setattr(av, "open", log_devices)
    assert devices.default_camera() == devices.Device("@pnp", 'HD "Pro" (2)')
    assert len(devices.list_devices("video")) == 2
    assert devices.list_devices("audio") == []
    assert av.logging.get_level() == av.logging.PANIC


@pytest.mark.parametrize(
    ("wanted", "address"),
    [("default", "default"), ("c920", "plughw:CARD=C920,DEV=0"), ("pulse", "pulse")],
)
def test_an_alsa_microphone_is_found_by_its_card_and_may_be_mono(monkeypatch, wanted, address):
    found = {"hw:CARD=C920,DEV=0": "Direct hardware device", "pulse": "Sound Server"}
    listing(monkeypatch, "linux", "audio", found)
    assert opened_microphone(monkeypatch, wanted) == address


def test_the_default_microphone_of_a_mac_is_the_systems(monkeypatch):
    listing(monkeypatch, "darwin", "audio", {"0": "BlackHole", "1": "MacBook Microphone"})
    assert opened_microphone(monkeypatch, "default") == "none:default"


@pytest.mark.parametrize("system", ["linux", "darwin", "win32"])
def test_a_camera_without_the_mode_asked_for_gives_720p(monkeypatch, system):
    def open_exactly(address, format, container_options):
        mode = [container_options.get(name) for name in ("video_size", "framerate")]
        if mode[0] and mode != ["1280x720", "30"]:
            av.error.err_check(-errno.EIO)
        return mode[0] or "640x480"

    monkeypatch.setattr(sys, "platform", system)
    monkeypatch.setattr(av, "open", open_exactly)
    assert devices.open_camera(devices.Device("0", ""), (1000, 562), Fraction(24)) == "1280x720"


def test_an_unplugged_camera_on_a_mac_is_given_up(monkeypatch):
    def demux(*_):
        while supply:
            yield supply.pop()
        av.error.err_check(-errno.EAGAIN)

    supply = ["a packet"]
    monkeypatch.setattr(sources, "DEVICE_SILENCE_SECONDS", 0.05)
    packets = sources._packets(SimpleNamespace(demux=demux), [])
    assert next(packets) == "a packet"
    threading.Event().wait(0.1)  # a slow reader is no silence
    with pytest.raises(StreamerError, match="unplugged"):
        next(packets)


@pytest.mark.parametrize(
    ("system", "options"),
    [("win32", {"creationflags": 0x200}), ("darwin", {"start_new_session": True})],
)
def test_ctrl_c_does_not_reach_a_child_that_has_a_stream_to_close(monkeypatch, system, options):
    monkeypatch.setattr(sys, "platform", system)
    monkeypatch.setattr(subprocess, "Popen", lambda _, **given: given)
    assert start_shielded([]) == options


@pytest.mark.parametrize(("system", "private"), [("win32", False), ("linux", True)])
def test_no_output_is_made_in_a_private_folder_on_windows(monkeypatch, tmp_path, system, private):
    """There, 0o700 means an ACL that a file inherits, and keeps when it is moved."""
    modes, real = [], Path.mkdir

    def mkdir(path, mode=0o777, *more, **options):
        modes.extend([] if path.exists() else [mode])
        real(path, mode, *more, **options)

    monkeypatch.setattr(sys, "platform", system)
    monkeypatch.setattr(Path, "mkdir", mkdir)
    write_whole(tmp_path / "a", b"")
    Destination(tmp_path / "b", Inputs(), False).save(lambda draft: draft.write_bytes(b""))
    assert [mode == 0o700 for mode in modes] == [private] * 2
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b"]
