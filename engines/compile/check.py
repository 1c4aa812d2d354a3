"""Comparing an engine's pictures with the reference's."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from engines.arrays import Arrays
from engines.compile.probe import extreme_inputs, probe_inputs
from engines.runtimes import Stream
from engines.runtimes.reference import eager_streams
from engines.step.ports import as_inbetween, check_finite
from engines.step.spec import StepSpec

Pictures = list[list[np.ndarray]]  # the planes of each frame


def psnr_db(ours: Sequence[np.ndarray], theirs: Sequence[np.ndarray]) -> float:
    """Of the worst plane, so that calm chroma cannot hide a fault in luma."""
    pairs = zip(ours, theirs, strict=True)
    error = max(cv2.norm(a.ravel(), b.ravel(), cv2.NORM_L2SQR) / a.size for a, b in pairs)
    return 10 * math.log10(255**2 / max(error, 1e-6))


def _probe_frames(spec: StepSpec, extremes: bool) -> list[Arrays]:
    frames = [*probe_inputs(spec), *(extreme_inputs(spec) if extremes else ())]
    return frames + [as_inbetween(frames[-1])] * spec.layout.has_inbetweens


def reference_pictures(spec: StepSpec, extremes: bool) -> Pictures:
    """The step's own planes for the probe frames, in FP32."""
    return list(eager_streams(spec)().run_all(_probe_frames(spec, extremes)))


def check_stream(
    stream: Stream, spec: StepSpec, *, extremes: bool = False, wanted: Pictures | None = None
) -> float:
    """The PSNR of the worst probe frame, in dB, against torch's pictures or those `wanted`.

    A blank frame need only stay finite. Instance normalisation makes its picture out of rounding
    errors, so there even two runs in FP32 can be only 20 dB apart.
    """
    frames = _probe_frames(spec, extremes)
    pairs = zip(stream.run_all(frames), wanted or reference_pictures(spec, extremes), strict=True)
    count, first = len(spec.layout.plane_shapes), next(iter(spec.layout.plane_shapes))
    worst = min(
        psnr_db(ours[:count], theirs[:count])
        for frame, (ours, theirs) in zip(frames, pairs, strict=True)
        if np.ptp(frame[first]) or not extremes
    )
    check_finite(stream.snapshot().values())
    return worst
