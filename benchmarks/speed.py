"""Frame rate beside the peers, start-up time and memory, in one run. Linux only.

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
from itertools import cycle, islice
from pathlib import Path

import av
import torch

import streamer
from benchmarks.peers import fast_neural_style_weights, johnson, microast
from calibration.timing import measure
from engines.export import trace_to_onnx
from engines.probe import PHOTOGRAPH
from engines.runtimes.openvino_cpu import openvino_core
from streamer.offline.bench.clips import write_clip
from streamer.options import DEMO_CLIP

ROUNDS = 3  # ours and the peer take turns, because a machine's speed drifts
PEER_INPUT = (1, 3, 720, 1280)


def rate(call: Callable[[], object], seconds: float = 2) -> float:
    return measure(call, seconds).fps


def on_openvino(network: torch.nn.Module) -> Callable[[], object]:
    """With OpenVINO's own defaults, which are bf16 where the CPU has it."""
    picture, core = torch.rand(PEER_INPUT), openvino_core()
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
    with av.open(clip) as source, streamer.Stylizer() as stylizer:
        frames = cycle([f.to_ndarray(format="rgb24") for f in islice(source.decode(video=0), 100)])
        return rate(lambda: stylizer(next(frames)), seconds=3)


def show(what: str, value: float, unit: str) -> None:
    print(f"{what:<58}{value:8.2f} {unit}", flush=True)


def compare_with_peers(clip: Path, folder: Path) -> None:
    peer = on_openvino(microast())
    rounds = [(run_command(clip, folder), rate(peer)) for _ in range(ROUNDS)]
    ours = statistics.median(run["fps"] for run, _ in rounds)
    theirs = statistics.median(fps for _, fps in rounds)
    show("720p first frame, warm", statistics.median(r["first_frame_s"] for r, _ in rounds), "s")
    show("720p command, start to exit", ours, "fps")
    show("720p Stylizer on RGB arrays", stylizer_rate(clip), "fps")
    show("720p MicroAST's network alone, OpenVINO", theirs, "fps")
    show("720p Johnson's network alone, OpenVINO", rate(on_openvino(johnson())), "fps")
    network, picture = johnson().eval().requires_grad_(False), torch.rand(PEER_INPUT)
    show("720p Johnson's network alone, eager PyTorch", rate(lambda: network(picture)), "fps")
    show("720p command against MicroAST", ours / theirs, "times")


def time_features(clip: Path, folder: Path) -> None:
    """The default takes a turn now and then, to show the machine's drift."""
    checkpoint = folder / "johnson.pth"
    torch.save(fast_neural_style_weights(), checkpoint)
    subprocess.run(
        [
            sys.executable,
            "-m",
            "streamer",
            "import",
            checkpoint,
            "-o",
            checkpoint.with_suffix(".safetensors"),
        ],
        check=True,
    )
    features = {
        "any painting": f"--style={PHOTOGRAPH}",
        "wheat-field": "--style=wheat-field",
        "monet": "--style=monet",
        "--only person": "--only=person",
        "two styles": "--background-style=udnie",
        "Johnson's checkpoint": f"--style={checkpoint}",
        "Johnson's checkpoint, imported": f"--style={checkpoint.with_suffix('.safetensors')}",
    }
    for number, (name, option) in enumerate(features.items()):
        if number % 3 == 0:
            show("720p command, the default", run_command(clip, folder)["fps"], "fps")
        run_command(clip, folder, option, "--duration=0.04")  # compiles
        slow = ["--duration=4"] if "Johnson" in name else []
        show(f"720p command, {name}", run_command(clip, folder, option, *slow)["fps"], "fps")


def time_options(clip: Path, folder: Path) -> None:
    """On a shorter clip, so the default is timed again."""
    for option in "--quality=fast", "--brush=2", "--brush=0.5", "--quality=best":
        subprocess.check_output([sys.executable, "-m", "streamer", "compile", option, "--json"])
        show(f"720p command {option}", run_command(clip, folder, option)["fps"], "fps")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["STREAMER_CACHE"] = str(folder / "cache")
        subprocess.run([sys.executable, "-m", "streamer", "doctor"], check=True)
        hd = write_clip(folder / "720p.mp4", 1280, 720, 600)
        show("720p first frame, cold", run_command(DEMO_CLIP, folder)["first_frame_s"], "s")
        compare_with_peers(hd, folder)
        time_options(brief := write_clip(folder / "short.mp4", 1280, 720, 200), folder)
        time_features(brief, folder)

        short, long = (write_clip(folder / f"{n}.mp4", 1920, 1080, n) for n in (260, 2600))
        show("1080p first frame, cold", run_command(short, folder)["first_frame_s"], "s")
        for clip in short, long:
            run = run_command(clip, folder)
            show(f"1080p first frame, warm, {clip.stem} frames", run["first_frame_s"], "s")
            show(f"1080p command, {clip.stem} frames", run["fps"], "fps")
            show(f"1080p peak memory, {clip.stem} frames", run["peak_mb"], "MB")

        for clip in map(Path, sys.argv[1:]):
            run_command(clip, folder)  # compiles for its size
            show(f"{clip.name} command", run_command(clip, folder)["fps"], "fps")


if __name__ == "__main__":
    main()
