"""Comparing an engine's pictures with the reference's."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from engines.compile.probe import extreme_inputs, probe_inputs
from engines.runtimes import Stream
from engines.runtimes.reference import TorchRuntime
from engines.step.ports import as_inbetween, check_finite
from engines.step.spec import StepSpec


def psnr_db(ours: Sequence[np.ndarray], theirs: Sequence[np.ndarray]) -> float:
    """Of the worst plane, so that calm chroma cannot hide a fault in luma."""
    pairs = zip(ours, theirs, strict=True)
    error = max(cv2.norm(a.ravel(), b.ravel(), cv2.NORM_L2SQR) / a.size for a, b in pairs)
    return 10 * math.log10(255**2 / max(error, 1e-6))


def check_stream(stream: Stream, spec: StepSpec, *, extremes: bool = False) -> float:
    """The PSNR of the worst probe frame, in dB. A blank frame need only stay finite.

    Instance normalisation makes a blank frame's picture out of rounding errors, so there even two
    runs in FP32 can be only 20 dB apart.
    """
    reference = TorchRuntime().load(b"", spec, "fp32")()
    frames = [*probe_inputs(spec), *(extreme_inputs(spec) if extremes else ())]
    frames += [as_inbetween(frames[-1])] * spec.layout.has_inbetweens
    pairs = zip(stream.run_all(frames), reference.run_all(frames), strict=True)
    count, first = len(spec.layout.plane_shapes), next(iter(spec.layout.plane_shapes))
    worst = min(
        psnr_db(ours[:count], theirs[:count])
        for frame, (ours, theirs) in zip(frames, pairs, strict=True)
        if np.ptp(frame[first]) or not extremes
    )
    check_finite(stream.snapshot().values())
    return worst
