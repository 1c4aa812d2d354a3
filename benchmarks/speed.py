"""Frame rate beside the peers, start-up time, memory and the limit, in one run. Linux only.

python -m benchmarks.speed [CLIP...]
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import cache
from itertools import islice
from pathlib import Path

import av
import torch

import streamer
from benchmarks import limit
from benchmarks.peers import johnson, microast
from calibration.metrics.timing import measure
from engines.compile.export import trace_to_onnx
from engines.layout import Layout
from engines.runtimes.openvino_cpu import openvino_core
from streamer.media.reading.videos import open_video
from streamer.offline.bench.clips import write_clip

ROUNDS = 3  # ours and the peer take turns, because a machine's speed drifts
FRAMES, LOOP_FRAMES = 600, 132


def rate(call: Callable[[], object], seconds: float = 2) -> float:
    return measure(call, seconds).fps


def on_openvino(network: torch.nn.Module, shape: tuple[int, ...]) -> Callable[[], object]:
    """With OpenVINO's own defaults, which are bf16 where the CPU has it."""
    picture, core = torch.rand(shape), openvino_core()
    graph = trace_to_onnx(network, {"picture": picture.numpy()}, ["painted"])
    model = core.compile_model(core.read_model(graph.SerializeToString()), "CPU")
    request = model.create_infer_request()
    return lambda: request.infer([picture.numpy()], share_inputs=True, share_outputs=True)


def run_command(clip: Path, folder: Path, *options: str) -> dict[str, float]:
    """The command with its defaults, timed from the start of its process to the end."""
    arguments = ["stylize", str(clip), str(folder / "out.mp4"), "-y", "--json", *options]
    started = time.time()
    printed = subprocess.check_output([sys.executable, "-m", "benchmarks.instrumented", *arguments])
    seconds = time.time() - started
    report, extra = map(json.loads, printed.splitlines())
    return {
        "fps": report["frames"] / seconds,
        "first_frame_s": extra["first_frame_at"] - started,
        "peak_mb": extra["peak_mb"],
    }


def stylizer_rate(clip: Path) -> float:
    """Over one round of the looped clip."""
    with av.open(clip) as source, streamer.Stylizer() as stylizer:
        frames = [f.to_ndarray(format="rgb24") for f in islice(source.decode(video=0), LOOP_FRAMES)]
        stylizer(frames[-1])  # compiles
        started = time.perf_counter()
        for frame in frames:
            stylizer(frame)
        return len(frames) / (time.perf_counter() - started)


def show(what: str, value: float, unit: str) -> None:
    print(f"{what:<58}{value:8.2f} {unit}", flush=True)


def compare_with_peers(clip: Path, folder: Path, width: int, height: int) -> None:
    name, shape = f"{height}p", (1, 3, height, width)
    show(
        f"{name} first frame, cold",
        run_command(clip, folder, "--duration=0.04")["first_frame_s"],
        "s",
    )
    peer = on_openvino(microast(), shape)
    rounds = [
        (run_command(clip, folder) | {"arrays": stylizer_rate(clip)}, rate(peer))
        for _ in range(ROUNDS)
    ]
    ours = {key: statistics.median(run[key] for run, _ in rounds) for key in rounds[0][0]}
    theirs = statistics.median(fps for _, fps in rounds)
    show(f"{name} first frame, warm", ours["first_frame_s"], "s")
    show(f"{name} peak memory", ours["peak_mb"], "MB")
    show(f"{name} command, start to exit", ours["fps"], "fps")
    show(f"{name} Stylizer on RGB arrays", ours["arrays"], "fps")
    show(f"{name} MicroAST's network alone, OpenVINO", theirs, "fps")
    show(f"{name} Johnson's network alone, OpenVINO", rate(on_openvino(johnson(), shape)), "fps")
    show(f"{name} command against MicroAST", ours["fps"] / theirs, "times")

    codecs, peak = limit.codec_seconds(folder / "out.mp4"), limit.peak_gmac_per_second()
    gmac, share = limit.generator_gmac(Layout(width, height, "yuv420")), limit.painted_share(clip)
    show(f"{name} decoding and encoding alone", codecs * 1000, "ms")
    show(f"{name} generator: {gmac:.1f} GMAC, on {share:.0%} of frames, at", peak, "GMAC/s")
    show(f"{name} share of the limit", ours["fps"] * (codecs + share * gmac / peak) * 100, "%")


def compare_clips(clips: list[Path], folder: Path) -> None:
    """Each beside the peer at its size, and then the medians for each short side."""
    figures: dict[int, list[tuple[float, float]]] = {}
    peer = cache(lambda size: on_openvino(microast(), (1, 3, *size)))
    for clip in clips:
        with open_video(clip) as video:
            size = video.shape.height, video.shape.width
        run_command(clip, folder, "--duration=0.04")  # compiles for its shape
        before, ours, after = rate(peer(size)), run_command(clip, folder)["fps"], rate(peer(size))
        figures.setdefault(min(size), []).append((ours, times := 2 * ours / (before + after)))
        show(
            f"{clip.name}, {limit.painted_share(clip):.0%} keyframes",
            ours,
            f"fps, {times:.1f} times",
        )
    for side, pairs in figures.items():
        fps, times = map(statistics.median, zip(*pairs, strict=True))
        show(f"median of {len(pairs)} at {side}p", fps, f"fps, {times:.1f} times")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["STREAMER_CACHE"] = str(folder / "cache")
        subprocess.run([sys.executable, "-m", "streamer", "doctor"], check=True)
        if clips := sys.argv[1:]:
            return compare_clips(list(map(Path, clips)), folder)
        for size in (1280, 720), (1920, 1080):
            compare_with_peers(write_clip(folder / "in.mp4", *size, FRAMES), folder, *size)


if __name__ == "__main__":
    main()
