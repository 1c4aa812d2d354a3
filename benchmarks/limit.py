"""The frame rate if nothing cost time but the codecs, and the generator at the CPU's INT8 peak."""

import time
from itertools import islice
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from calibration.metrics.timing import measure
from engines.compile.export import trace_to_onnx
from engines.compile.precision import to_int8
from engines.layout import MARGIN, Layout
from engines.networks import load_network
from engines.runtimes.openvino_cpu import openvino_core
from engines.styles.catalogue import DEFAULT_STYLE, find_style
from streamer.media.reading.videos import open_video
from streamer.media.writing.encoders import h264_encoder
from streamer.media.writing.segments import SegmentWriter
from streamer.session import Session
from streamer.settings import Settings

SAMPLED_FRAMES = 130
WIDTH, SIDE, LAYERS = 256, 96, 8  # convolutions large enough to keep the CPU's units full


def peak_gmac_per_second() -> float:
    layers = [part for _ in range(LAYERS) for part in (nn.ReLU(), nn.Conv2d(WIDTH, WIDTH, 3, 1, 1))]
    features, core = np.ones((1, WIDTH, SIDE, SIDE), np.float32), openvino_core()
    ranges = {str(2 * n + 1): [[0.0] * WIDTH, [1.0] * WIDTH] for n in range(LAYERS)}
    graph = to_int8(trace_to_onnx(nn.Sequential(*layers), {"x": features}, ["y"]), ranges)
    request = core.compile_model(
        core.read_model(graph.SerializeToString()), "CPU"
    ).create_infer_request()
    seconds = measure(lambda: request.infer([features], True, True)).median
    return LAYERS * 9 * (WIDTH * SIDE) ** 2 / 1e9 / seconds


def generator_gmac(layout: Layout) -> float:
    rows, columns = (side + 2 * MARGIN for side in layout.working_size)
    network = load_network(find_style(DEFAULT_STYLE))
    with FlopCounterMode(display=False) as counter:
        pictures = torch.rand(1, 3, rows, columns), torch.rand(1, 4, rows // 4, columns // 4)
        network(*pictures, network.neutral_style()[None])
    return counter.get_total_flops() / 2e9


def painted_share(clip: Path) -> float:
    """Of the first frames, the share on which the generator runs."""
    with open_video(clip) as video:
        shape, settings = (
            video.shape,
            Settings(find_style(DEFAULT_STYLE)),
        )
        session = Session(settings, (shape.width, shape.height, shape.pixels), shape.colours.coding)
        schedules = [
            session.analyse(f.planes).seen.motion.schedule for f in islice(video, SAMPLED_FRAMES)
        ]
    return fmean(schedule.is_keyframe for schedule in schedules)


def codec_seconds(painted: Path) -> float:
    """For a frame, to decode and encode a clip that is painted already, which is the harder."""
    started = time.perf_counter()
    with open_video(painted) as video:
        encoder = h264_encoder(*video.shape.even_size)
        segments = SegmentWriter(painted.with_name(f"limit-{time.time_ns()}"), video.shape, encoder)
        for frame in video:
            segments.write(frame)
        segments.finish_segment()
    return (time.perf_counter() - started) / segments.frames
