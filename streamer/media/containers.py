"""Opening media files, and what each output container can hold."""

from dataclasses import dataclass, field
from pathlib import Path

import av
from av.codec.hwaccel import HWAccel
from av.container import InputContainer, OutputContainer


@dataclass(frozen=True)
class ContainerKind:
    muxer: str
    # Sound that players expect in it; None for whatever the muxer takes. "pcm" is any PCM.
    sound_codecs: tuple[str, ...] | None = None
    options: dict[str, str] = field(default_factory=dict)


# The index goes first, so that a browser can play while it downloads. The timescale is that of
# the edit list, which would otherwise round a late start to the millisecond.
_QUICKTIME = {"movflags": "+faststart", "movie_timescale": "90000"}
_MP4 = ContainerKind("mp4", ("aac", "mp3", "opus", "flac", "ac3", "eac3", "alac"), _QUICKTIME)
CONTAINERS = {
    ".mp4": _MP4,
    ".m4v": _MP4,
    ".mov": ContainerKind("mov", ("aac", "mp3", "ac3", "eac3", "alac", "pcm"), _QUICKTIME),
    ".mkv": ContainerKind("matroska"),
}


def _url(path: Path) -> str:
    """With the protocol spelled out, a colon in the name is only a colon."""
    return f"file:{path}"


def open_input(path: Path, decoder: HWAccel | None = None) -> InputContainer:
    # The whitelist keeps a playlist from reaching the network.
    options = {"protocol_whitelist": "file"}
    return av.open(
        _url(path), container_options=options, metadata_errors="replace", hwaccel=decoder
    )


def open_output(path: Path, kind: ContainerKind) -> OutputContainer:
    return av.open(_url(path), "w", kind.muxer, container_options=dict(kind.options))
