"""Each feature at 720p, through the command, the Python interface and the live page. Linux only.

python -m benchmarks.features [FEATURE...]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import av
import torch
from av.video.reformatter import ColorPrimaries, ColorTrc

import streamer
from benchmarks.live import watching
from benchmarks.peers import fast_neural_style_weights
from engines.compile.probe import PHOTOGRAPH
from streamer.media.frames import BT2020
from streamer.media.reading.samples import DEMO_CLIP
from streamer.offline.bench.clips import write_clip

FRAMES, LIVE_SECONDS, FOLDER_PICTURES = 150, 3, 200
COMMAND = [sys.executable, "-m", "streamer"]


@dataclass(frozen=True)
class Case:
    source: Path
    options: dict[str, Any] = field(default_factory=dict)
    pixels: int = 1280 * 720
    live: bool = True

    @property
    def flags(self) -> list[str]:
        named = (f"--{name.replace('_', '-')}={value}" for name, value in self.options.items())
        return [flag.removesuffix("=True") for flag in named]


def _tag_hlg(stream: av.VideoStream) -> None:
    codec = stream.codec_context
    codec.pix_fmt, codec.colorspace = "yuv420p10le", BT2020
    codec.color_primaries, codec.color_trc = ColorPrimaries.BT2020, ColorTrc.ARIB_STD_B67


def _cases(folder: Path) -> dict[str, Case]:
    def clip(name: str, frames: int = FRAMES, **more: Any) -> Path:
        return write_clip(folder / f"{name}.mp4", 1280, 720, frames, 30, **more)

    torch.save(fast_neural_style_weights(), johnson := folder / "johnson.pth")
    imported = johnson.with_suffix(".safetensors")
    subprocess.run([*COMMAND, "import", johnson, "-o", imported], check=True)
    (photos := folder / "photos").mkdir()
    with av.open(DEMO_CLIP) as demo:
        pictures = [frame.to_image() for frame in islice(demo.decode(video=0), 50)]
    for number in range(FOLDER_PICTURES):
        pictures[number % 50].resize((1600, 1200)).save(photos / f"{number}.jpg", quality=90)
    pictures[0].resize((4000, 3000)).save(still := folder / "still.jpg", quality=90)
    plain, short = clip("plain"), clip("short", 30)
    return {
        "default": Case(plain),
        "any painting": Case(plain, {"style": PHOTOGRAPH}),
        "wheat-field": Case(plain, {"style": "wheat-field"}),
        "monet": Case(plain, {"style": "monet"}),
        "cartoon": Case(plain, {"style": "cartoon"}),
        "pastel": Case(plain, {"style": "pastel"}),
        "blend": Case(plain, {"style": "udnie:0.5,mosaic:0.5"}),
        "keep colours": Case(plain, {"keep_colors": True}),
        "only person": Case(plain, {"only": "person"}),
        "only clothes": Case(plain, {"only": "clothes"}),
        "two networks": Case(plain, {"style": "udnie:0.5,monet:0.5"}, live=False),
        "two styles": Case(plain, {"background_style": "udnie"}),
        "HDR": Case(clip("hdr", prepare=_tag_hlg)),
        "rotated": Case(clip("turned", prepare=lambda s: s.set_display_rotation(90))),
        "brush 2": Case(plain, {"brush": 2}),
        "brush 0.5": Case(short, {"brush": 0.5}, live=False),
        "best quality": Case(short, {"quality": "best"}, live=False),
        "Johnson, imported": Case(short, {"style": imported}, live=False),
        "one second": Case(short, live=False),
        "4K": Case(write_clip(folder / "4k.mp4", 3840, 2160, 40), {}, 3840 * 2160, live=False),
        "12 MP still": Case(still, {}, 4000 * 3000, live=False),
        "200 photographs": Case(photos, {}, 1600 * 1200, live=False),
        "default, again": Case(plain),
    }


def _time(case: Case, folder: Path) -> str:
    output = folder / f"out{case.source.suffix}"
    if case.source.suffix == ".mp4":  # compiles
        streamer.stylize(case.source, output, duration=0.1, overwrite=True, **case.options)
    started = time.perf_counter()
    arguments = ["stylize", str(case.source), str(output), "-y", "--json", *case.flags]
    frames = json.loads(subprocess.check_output([*COMMAND, *arguments]))["frames"]
    fps = frames / (time.perf_counter() - started)
    api = streamer.stylize(case.source, output, overwrite=True, **case.options).fps
    line = f"{fps:8.1f}{fps * case.pixels / 1e6:8.0f}{api:8.1f}"
    if case.live:
        os.environ["STREAMER_CONFIG"] = tempfile.mkdtemp(dir=folder)  # or the last look is kept
        seen = watching(case.source, LIVE_SECONDS, case.flags)
        line += f"{seen['fps']:8.1f}{seen['latency_ms']['p50']:8.0f}"
    return line


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        os.environ["STREAMER_CACHE"] = f"{name}/cache"
        cases = _cases(folder := Path(name))
        print(f"{'fps':<20} command    MP/s  Python    live      ms")
        for title in sys.argv[1:] or cases:
            print(f"{title:<20}{_time(cases[title], folder)}", flush=True)


if __name__ == "__main__":
    main()
