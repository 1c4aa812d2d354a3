import logging
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from engines.compile.check import check_stream
from engines.compile.probe import probe_inputs
from engines.compile.selection import EngineConfig, Wanted, start_stream
from engines.errors import EngineError
from engines.layout import Layout
from engines.resample import Resampler
from engines.runtimes.openvino_cpu import OpenVinoRuntime
from engines.styles.catalogue import DRAWN_LOOKS, built_in_styles, find_style

LAYOUT = Layout(320, 180, "yuv420", assisted=True)


def load_engine(style, layout, engine="auto", precision="auto"):
    config = EngineConfig(engine, precision, layout.quality, layout.brush)
    return start_stream(Wanted((style,), (layout.width, layout.height, layout.pixels), config))[0]


def with_ranges_times(factor, style):
    ranges = {
        name: (np.array(r) * factor).tolist() for name, r in style.network.int8_ranges.items()
    }
    return replace(style, network=replace(style.network, int8_ranges=ranges))


@pytest.mark.parametrize(
    "layout",
    [
        Layout(161, 121, "yuv420"),
        pytest.param(Layout(900, 1300, "rgb", 2, "best"), marks=pytest.mark.slow),
    ],
)
@pytest.mark.parametrize(("precision", "least_db"), [("int8", 35), ("bf16", 45), ("fp32", 65)])
def test_openvino_agrees_with_the_reference(style, layout, precision, least_db):
    if precision not in OpenVinoRuntime().precisions:
        pytest.skip(f"this CPU has no {precision}")
    engine = load_engine(style, layout, "openvino", precision)
    assert check_stream(engine.open_stream(), engine.spec) > least_db


@pytest.mark.parametrize("name", sorted(built_in_styles().keys() - DRAWN_LOOKS))
def test_every_built_in_style_runs_in_int8(name):
    engine = load_engine(find_style(name), LAYOUT)
    assert engine.precision == "int8"
    assert check_stream(engine.open_stream(), engine.spec) > 35


@pytest.mark.slow
def test_a_precision_that_strays_is_refused_with_the_reason(style, caplog):
    miscalibrated = with_ranges_times(1 / 30, style)
    assert load_engine(miscalibrated, LAYOUT).precision != "int8"
    assert "dB from the reference" in caplog.text
    with pytest.raises(EngineError, match="dB from the reference"):
        load_engine(miscalibrated, LAYOUT, precision="int8")


def test_only_auto_falls_back(style, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "openvino", None)
    assert load_engine(style, LAYOUT).name == "torch"
    assert "pip install openvino" in caplog.text
    with pytest.raises(EngineError, match="pip install openvino"):
        load_engine(style, LAYOUT, "openvino")


@pytest.mark.parametrize("name", ["openvino", "torch"])
def test_streams_of_one_engine_share_no_state(style, name):
    engine = load_engine(style, LAYOUT, name)
    first, second = probe_inputs(engine.spec)
    alone, busy, other = (engine.open_stream() for _ in range(3))
    alone(first)
    busy(first)
    other(first | {"y": 255 - first["y"]})
    assert np.array_equal(busy(second)[0], alone(second)[0])


@pytest.mark.slow
def test_the_cache_is_used_and_mended(style, tmp_path, monkeypatch, caplog):
    def compiles(style):
        caplog.clear()
        load_engine(style, LAYOUT)
        return "compiling" in caplog.text

    caplog.set_level(logging.INFO)
    monkeypatch.setenv("STREAMER_CACHE", str(tmp_path))
    assert compiles(style)
    assert not compiles(style)
    [entry] = tmp_path.iterdir()
    with entry.open("r+b") as file:
        file.seek(100_000)
        file.write(b"damage")
    assert compiles(style)
    assert not compiles(find_style("udnie:1,mosaic:2"))
    assert compiles(with_ranges_times(1.01, style))


WATCHED_RUN = """
import sys
def forbid_network(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "urllib.Request"):
        print(event)
        raise PermissionError
sys.addaudithook(forbid_network)
import streamer
streamer.stylize(*sys.argv[1:])
print("torch" in sys.modules)
"""


def test_a_warm_start_imports_no_torch_and_tells_nobody(style, clip, tmp_path):
    load_engine(style, LAYOUT)
    (home := tmp_path / "home").mkdir()
    hiding = ("CI", "OPENVINO_TELEMETRY_OPTOUT")
    environment = {k: v for k, v in os.environ.items() if k not in hiding} | {"HOME": str(home)}
    command = [sys.executable, "-c", WATCHED_RUN, clip, tmp_path / "out.mp4"]
    assert subprocess.check_output(command, env=environment, text=True) == "False\n"
    assert list(home.iterdir()) == []  # telemetry keeps an identifier there


@given(sizes=st.tuples(*[st.integers(1, 150)] * 4))
def test_resampling_agrees_with_torch(sizes):
    resample = Resampler()
    picture = torch.rand(1, 2, *sizes[:2], generator=torch.Generator().manual_seed(0))
    # We repeat the border where torch reweights it; repeated padding makes the two agree.
    rows, columns = sizes[:2]
    padded = F.pad(picture, (columns, columns, rows, rows), "replicate")
    rows, columns = sizes[2:]
    expected = F.interpolate(padded, (3 * rows, 3 * columns), mode="bilinear", antialias=True)
    middle = expected[..., rows : 2 * rows, columns : 2 * columns]
    assert torch.allclose(resample(picture, (rows, columns)), middle, atol=1e-3)
    flat = resample(torch.ones_like(picture), (rows, columns), "lanczos")
    assert torch.allclose(flat, torch.ones_like(middle), atol=1e-5)


def test_engines_that_are_freed_out_of_order_leave_ctrl_c_working():
    program = """
import gc, os, signal
from engines.runtimes.openvino_cpu import OpenVinoRuntime
first, second = OpenVinoRuntime(), OpenVinoRuntime()
assert first._core is second._core
del first, second
gc.collect()
signal.signal(signal.SIGINT, lambda *_: print("handled"))
os.kill(os.getpid(), signal.SIGINT)
"""
    assert subprocess.check_output([sys.executable, "-c", program]) == b"handled\n"
