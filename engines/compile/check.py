"""Comparing an engine's pictures with the reference's."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from engines.compile.probe import extreme_inputs, probe_inputs
from engines.layout import Layout
from engines.runtimes import Stream
from engines.runtimes.reference import TorchRuntime
from engines.step.ports import check_finite, for_reuse
from engines.styles.file import Style


def psnr_db(ours: Sequence[np.ndarray], theirs: Sequence[np.ndarray]) -> float:
    """Of the worst plane, so that calm chroma cannot hide a fault in luma."""
    pairs = zip(ours, theirs, strict=True)
    error = max(cv2.norm(a.ravel(), b.ravel(), cv2.NORM_L2SQR) / a.size for a, b in pairs)
    return 10 * math.log10(255**2 / max(error, 1e-6))


def check_stream(stream: Stream, style: Style, layout: Layout, *, extremes: bool = False) -> float:
    """The PSNR of the worst probe frame."""
    reference = TorchRuntime().load(b"", style, layout, "fp32")()
    frames = [*probe_inputs(style, layout), *(extreme_inputs(style, layout) if extremes else ())]
    frames += [for_reuse(frames[-1])] * layout.reuses
    pairs = zip(stream.paint_all(frames), reference.paint_all(frames), strict=True)
    worst = min(psnr_db(*pair) for pair in pairs)
    check_finite(stream.state().values())
    return worst
