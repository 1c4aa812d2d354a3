"""Cameras and microphones, as FFmpeg reaches them on each system."""

import errno
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
from av.container import InputContainer

from engines.errors import StreamerError

NO_CAMERA = "no camera was found"
LOOPBACK_FOLDER = Path("/sys/devices/virtual/video4linux")
_CAUSES = {
    errno.EBUSY: "it is busy: close the other program that uses it",
    errno.EACCES: "access is forbidden: allow it in the privacy settings, or join the video group",
    errno.ENODEV: "it is unplugged",
}
_DIRECTSHOW_ENTRY = re.compile(r'"(.*)" \(([\w, ]*)\)\s*Alternative name "(.*)"')
USUAL_MODE = (1280, 720), Fraction(30)  # nearly every webcam has it
_SAME_CAUSE = {errno.EPERM: errno.EACCES, errno.ENOENT: errno.ENODEV, errno.ENXIO: errno.ENODEV}


@dataclass(frozen=True)
class Device:
    """What FFmpeg opens it by, and the name that a user sees."""

    address: str
    name: str


def _format(kind: str) -> str:
    linux = "v4l2" if kind == "video" else "alsa"
    return {"darwin": "avfoundation", "win32": "dshow"}.get(sys.platform, linux)


def _point_to_alsa() -> bool:
    """PyAV's own ALSA library would look for its settings and plug-ins where it was built: /tmp."""
    plugins = [*Path("/usr").glob("lib*/alsa-lib"), *Path("/usr/lib").glob("*/alsa-lib")]
    os.environ.setdefault("ALSA_PLUGIN_DIR", str(next(iter(plugins), "/usr/lib/alsa-lib")))
    return Path(os.environ.setdefault("ALSA_CONFIG_DIR", "/usr/share/alsa"), "alsa.conf").is_file()


def loopback_devices() -> list[str]:
    """The paths of Linux's virtual cameras."""
    return sorted(f"/dev/{path.name}" for path in LOOPBACK_FOLDER.glob("video*"))


def _is_virtual(device: Device) -> bool:
    return device.address in loopback_devices() or "virtual camera" in device.name.lower()


def _logged_by_directshow(kind: str) -> list[Device]:
    """Its proper list fails on a PC that lacks either a camera or a microphone."""
    usual = av.logging.get_level()
    av.logging.set_level(av.logging.INFO)
    try:
        with av.logging.Capture() as entries, suppress(av.FFmpegError):
            av.open("", format="dshow", container_options={"list_devices": "true"})
    finally:
        # Never back to None: PyAV crashes if another thread is logging at that moment.
        av.logging.set_level(usual or av.logging.PANIC)
    found = _DIRECTSHOW_ENTRY.findall("".join(text for _, _, text in entries))
    return [Device(address, name) for name, kinds, address in found if kind in kinds]


def _listed(kind: str) -> list[Device]:
    try:
        found = av.enumerate_input_devices(_format(kind))
    except (av.FFmpegError, ValueError):
        return _logged_by_directshow(kind) if _format(kind) == "dshow" else []
    # V4L2 and ALSA give no kinds. AVFoundation also lists the screens, and ALSA a null device.
    return [
        Device(device.name, device.description)
        for device in found
        if kind in (device.media_types or [kind])
        and not device.description.startswith("Capture screen")
        and device.name != "null"
    ]


def list_devices(kind: str) -> list[Device]:
    """Of the kind "video" or "audio". Virtual cameras come last, as one may be our own output."""
    if _format(kind) == "alsa" and not _point_to_alsa():
        return []
    devices = _listed(kind)
    if _format(kind) in ("v4l2", "alsa"):  # the other systems list theirs in their own order
        devices.sort(key=lambda device: (len(device.address), device.address))
    return sorted(devices, key=_is_virtual)


def find_device(kind: str, wanted: str) -> Device | None:
    """By its number in the list, its address, or a part of its name."""
    devices = list_devices(kind)
    if wanted.isdecimal():
        return dict(enumerate(devices)).get(int(wanted))
    if wanted == "default":
        # DirectShow has no such name, and only an order.
        has_name = kind == "audio" and _format(kind) != "dshow" and devices
        return Device(wanted, wanted) if has_name else next(iter(devices), None)
    part = wanted.casefold()
    exact = [device for device in devices if wanted in (device.address, device.name)]
    alike = [device for device in devices if part in device.name.casefold()]
    # FFmpeg keeps only the last line of ALSA's description, and the card's name is in the first.
    cards = [d for d in devices if _format(kind) == "alsa" and part in d.address.casefold()]
    return next(iter(exact + alike + cards), None)


def default_camera() -> Device:
    """The first camera that is not a virtual one."""
    virtual = loopback_devices()
    listed = [device for device in list_devices("video") if not _is_virtual(device)]
    # FFmpeg leaves out a camera that it may not open, and opening it is what gives the cause.
    nodes = sorted(str(node) for node in Path("/dev").glob("video*") if str(node) not in virtual)
    if not listed and not nodes:
        raise StreamerError(NO_CAMERA)
    return listed[0] if listed else Device(nodes[0], nodes[0])


@contextmanager
def device_causes() -> Iterator[None]:
    """Turn a device's error numbers into causes that a user can act on."""
    try:
        yield
    except (OSError, av.FFmpegError) as error:
        number = error.errno or 0
        if cause := _CAUSES.get(_SAME_CAUSE.get(number, number)):
            raise StreamerError(cause) from error
        if number == errno.EIO:  # all that DirectShow and AVFoundation say
            raise StreamerError(
                "it is busy, forbidden or unplugged; the system gives no more"
            ) from error
        raise


def _open(device: Device, kind: str, options: dict[str, str]) -> InputContainer:
    addresses = {
        "dshow": f"{kind}={device.address}",
        "avfoundation": f"{device.address}:none" if kind == "video" else f"none:{device.address}",
    }
    name = _format(kind)
    return av.open(addresses.get(name, device.address), format=name, container_options=options)


def open_camera(device: Device, size: tuple[int, int], rate: Fraction) -> InputContainer:
    """As MJPEG if it can be had, because raw 720p is often 5 or 10 fps over USB.

    A camera that lacks this exact mode is asked for the usual one, and then for its own default.
    """
    modes = [
        {"video_size": "{}x{}".format(*sides), "framerate": str(fps)}
        for sides, fps in dict.fromkeys([(size, rate), USUAL_MODE])
    ]
    wishes = {
        "v4l2": [
            *(mode | codec for mode in modes for codec in ({"input_format": "mjpeg"}, {})),
            {},
        ],
        # It has no option for the codec, but takes any that reaches this size and rate.
        "dshow": [*modes, {}],
        # Its default of 29.97 fps is one that Apple's cameras refuse.
        "avfoundation": [*(mode | {"pixel_format": "nv12"} for mode in modes), {"framerate": "30"}],
    }[_format("video")]
    for options in wishes[:-1]:
        with suppress(av.FFmpegError):
            return _open(device, "video", options)
    return _open(device, "video", wishes[-1])


def open_microphone(device: Device) -> InputContainer:
    """Open it, with a short buffer where the system's default is long."""
    if device.address.startswith("hw:"):  # FFmpeg asks for stereo, which a bare device may lack
        device = Device("plug" + device.address, device.name)
    # DirectShow would otherwise deliver half a second at a time.
    return _open(device, "audio", {"audio_buffer_size": "50"} if sys.platform == "win32" else {})
