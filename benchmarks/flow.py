"""How steady the step is with its own optical flow, beside OpenCV's DIS that stands in on a CPU.

python -m benchmarks.flow BACKGROUND FOREGROUND [--quality best] [--style NAME]

Both run on the CPU, on scenes of known motion made from the first pictures of two files.
"""

import argparse
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from calibration.metrics.known_motion import MOTIONS, SIZE, Scene
from engines.compile.probe import frames_to_inputs
from engines.layout import FAST, QUALITIES, Layout
from engines.runtimes.openvino_cpu import OpenVinoRuntime
from engines.step.spec import StepSpec
from engines.styles.catalogue import DEFAULT_STYLE, find_style
from streamer.offline.evaluating import pictures_of


def _stylized(spec: StepSpec, frames: Iterable[np.ndarray]) -> list[np.ndarray]:
    runtime = OpenVinoRuntime()
    stream = runtime.load(runtime.build(spec, "int8"), spec, "int8")()
    # Every frame is a keyframe, as on a GPU, so that only the flow differs.
    inputs = frames_to_inputs(spec, frames, keyframes=True)
    return [rgb[0] for (rgb,) in stream.run_all(inputs)]


def main() -> None:
    """Print flicker, drift and sharpness for each scene and each flow."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("layers", type=Path, nargs=2)
    parser.add_argument("--quality", choices=QUALITIES, default=FAST)
    parser.add_argument("--style", default=DEFAULT_STYLE)
    arguments = parser.parse_args()
    layers = [next(pictures_of(path)) for path in arguments.layers]
    for kind in MOTIONS:
        frames = list((scene := Scene(kind)).frames(*layers))
        for name, assisted in ("DIS", True), ("tensor", False):
            layout = Layout(*SIZE, "rgb", quality=arguments.quality, assisted=assisted)
            result = _stylized(StepSpec((find_style(arguments.style),), layout), frames)
            figures = (f"{key} {value:.2f}" for key, value in scene.steadiness(result).items())
            print(f"{kind:<7}{name:<8}", *figures, flush=True)


if __name__ == "__main__":
    main()
