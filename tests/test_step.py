"""The step as a whole: its state, what a generator may read, and its exported file."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from media import call_streamer, gap, scene

from calibration.metrics.look import fine_detail
from engines.compile.check import check_stream, psnr_db
from engines.compile.export import trace_to_onnx
from engines.compile.pooling import with_faster_pooling
from engines.compile.probe import frames_to_inputs, pan
from engines.layout import Layout
from engines.networks.generator import Generator
from engines.resample import local_mean
from engines.runtimes.openvino_cpu import OpenVinoRuntime, openvino_core
from engines.runtimes.reference import TorchRuntime
from engines.step.proxy import enlarged, proxy_of
from engines.step.spec import MaskSource, StepSpec
from engines.styles.catalogue import find_style
from engines.temporal.lattice import dominant_motion, off_lattice, onto_lattice
from engines.temporal.warp import in_view
from streamer import Stylizer
from streamer.mixing import start_rgb_session
from streamer.settings import make_settings

LAYOUT = Layout(320, 180, "rgb", brush=2)


def stream_of(runtime, spec):
    return runtime.load(runtime.build(spec, "fp32"), spec, "fp32")()


@pytest.mark.parametrize("engine", [pytest.param("openvino", marks=pytest.mark.slow), "torch"])
def test_a_restored_session_goes_on_exactly(engine):
    options = {"engine": engine, "brush": 2, "background_style": "mosaic"}
    one, other = (start_rgb_session(make_settings("udnie", options), 320, 180) for _ in range(2))
    frames = [np.pad(scene(n, 320, 150), [(15, 15), (0, 0), (0, 0)]) for n in range(7)]
    for frame in frames[:3]:
        one.stylize(one.analyse([frame]))
    other.restore(one.snapshot())
    for frame in frames[3:]:
        assert np.array_equal(*(x.stylize(x.analyse([frame])) for x in (one, other)))


@pytest.mark.parametrize("mask", MaskSource)
@pytest.mark.slow
def test_each_kind_of_mask_is_exported_faithfully(style, mask):
    spec = StepSpec(
        (style,), Layout(321, 181, "yuv420", brush=2, quality="best", assisted=True), mask
    )
    assert check_stream(stream_of(OpenVinoRuntime(), spec), spec) > 60


@pytest.mark.slow
@pytest.mark.parametrize(("name", "assisted"), [("udnie", True), ("la-calanque", False)])
def test_two_styles_in_one_pass_are_exported_faithfully(name, assisted):
    first = find_style(name)
    styles = first, replace(first, vector=0.8 * first.vector)
    spec = StepSpec(styles, Layout(320, 320, "rgb", 2, assisted=assisted), MaskSource.PERSON)
    assert check_stream(stream_of(OpenVinoRuntime(), spec), spec) > 60


class Echo(Generator):
    """It shows the warped previous frame where that is valid, and keeps a count of frames."""

    def state_shapes(self, size):
        return {"count": (1,)}

    def recur(self, rgb, noise, style, past, share):
        previous, valid = past.previous().split([3, 1], 1)
        return previous + (1 - valid) * (1 - rgb), {"count": past.state["count"] + 1}


@pytest.mark.parametrize("runtime", [TorchRuntime, OpenVinoRuntime])
def test_a_generator_reads_the_warped_frame_and_keeps_state_of_its_own(monkeypatch, style, runtime):
    monkeypatch.setattr("engines.step.step.load_network", lambda _: Echo())
    monkeypatch.setattr(StepSpec, "needs_torch", True)  # a child process would not have Echo
    spec = StepSpec((style,), replace(LAYOUT, assisted=True))
    stream, frames = stream_of(runtime(), spec), [scene(), scene(4)]
    first, second = frames_to_inputs(spec, frames, keyframes=True)
    stream(first)
    marked = stream.snapshot()
    marked["history"][:, 0, 60:120, 100:200] = 30
    stream.restore(marked)
    stream(second | {"history_weight": np.float32([1e-6])})  # so that the blend adds nothing
    state = stream.snapshot()
    assert state["count"] == [2]
    # The mark has moved left by four pixels.
    assert np.median(state["history"][0, 0, 65:115, 96:99]) < 45
    assert np.median(state["history"][0, 0, 65:115, 197:200]) > 60


@pytest.mark.slow
def test_the_exported_file_needs_only_frames_and_controls_and_takes_any_size(tmp_path):
    file = tmp_path / "step.onnx"
    options = "--engine=openvino", "--precision=fp32", "--brush=2", "--size=320x180"
    call_streamer("compile", "udnie", *options, "--onnx", file)
    model = openvino_core().compile_model(file, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    for width, height in (320, 180), (643, 361):
        spec = StepSpec((find_style("udnie"),), Layout(width, height, "yuv420", brush=2))
        frames, reference = (
            list(frames_to_inputs(spec, pan(spec.layout, 3))),
            stream_of(TorchRuntime(), spec),
        )
        assert "flow" not in frames[0]
        ports = (port for port in model.inputs if port.any_name not in frames[0])
        state = {port.any_name: np.zeros(port.shape, np.float32) for port in ports}
        for inputs in frames:
            outputs = model(inputs | state)
            state = {name: outputs[f"new_{name}"] for name in state}
            assert psnr_db([outputs[f"new_{name}"] for name in "yuv"], reference(inputs)) > 45


def pan_of(frames, step=1.3):
    """A camera that moves by a fraction of a pixel, and sees new ground."""
    wide = scene(0, 420, 236)
    shifts = (np.float32([[1, 0, -step * n], [0, 1, -0.3 * n]]) for n in range(frames))
    return [cv2.warpAffine(wide, x, (320, 180), flags=cv2.INTER_LANCZOS4) for x in shifts]


def test_strokes_stay_sharp_in_a_pan(monkeypatch):
    def sharpness():
        *_, last = map(Stylizer(engine="torch", brush=2), frames := pan_of(24))
        alone = Stylizer(engine="torch", brush=2)(frames[-1])
        return fine_detail(last).std() / fine_detail(alone).std()

    restored = sharpness()
    monkeypatch.setattr("engines.step.layer.MOST_DETAIL", 0)
    assert sharpness() < 0.95 * restored
    assert 0.88 < restored < 1.12


def test_what_comes_in_over_the_edge_has_no_history():
    flow = torch.zeros(1, 2, 8, 20)
    flow[:, 0], flow[:, 1] = 3 * 2 / 20, -1 * 2 / 8
    wanted = np.pad(np.ones((7, 17)), [(1, 0), (0, 3)])
    assert in_view(flow)[0, 0].numpy() == pytest.approx(wanted, abs=1e-5)


@given(st.integers(-8, 8), st.integers(-8, 8))
def test_a_picture_comes_off_a_moved_lattice_as_it_went_on(x, y):
    picture, offset = torch.arange(24 * 32.0).view(1, 1, 24, 32), torch.tensor([x, y]).float()
    wider = torch.nn.functional.pad(picture, [8 - x, 8 + x, 8 - y, 8 + y], "reflect")
    assert torch.equal(onto_lattice(picture, offset), wider)
    assert torch.equal(off_lattice(wider, offset), picture)


def test_the_lattice_follows_a_pan_and_not_a_passer_by(monkeypatch):
    flow = torch.zeros(1, 2, 32, 32)
    flow[..., :12] = 5
    assert dominant_motion(flow).tolist() == [0, 0]

    def change():
        stylize = Stylizer(engine="torch", brush=2, smoothing=0.01)
        before, after = (stylize(scene(n)) for n in (0, 3))
        return gap(before[20:-20, 43:-37], after[20:-20, 40:-40])

    followed = change()
    monkeypatch.setattr("engines.temporal.advection.followed", lambda phase, *_: phase)
    assert followed < 0.6 * change()


def test_a_blink_is_on_time():
    """In a calm shot, where the history is longest and most frames are inbetweens."""
    eyes, opened = np.s_[59:68, 124:160], scene(0, 320, 320)
    shut = opened.copy()
    shut[eyes] = opened[52:58, 130:150].mean((0, 1))
    stylize = Stylizer(engine="torch", brush=2)
    *_, before, blink, after = (stylize(x)[58:74, 124:160] for x in [*[opened] * 6, shut, opened])
    wanted = Stylizer(engine="torch", brush=2)(shut)[58:74, 124:160]
    assert gap(blink, wanted) < 0.5 * gap(before, wanted)
    assert gap(after, before) < 0.5 * gap(blink, before)


def both_ways(monkeypatch, frame, **options):
    """Painted on a proxy, and by the whole step."""
    proxied = Stylizer(engine="torch", brush=2, **options)(frame)
    monkeypatch.setattr(Layout, "proxy", property(lambda layout: layout))
    return proxied, Stylizer(engine="torch", brush=2, **options)(frame)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"strength": 0.4},
        {"keep_colors": True},
        {"quality": "best"},
        {"background_style": "udnie"},
    ],
)
def test_a_proxy_gives_the_whole_steps_picture(monkeypatch, options):
    frame = scene(0, 704, 396)
    proxied, whole = both_ways(monkeypatch, frame, **options)
    assert gap(proxied, whole) < gap(whole, frame) / 4
    assert fine_detail(proxied).std() == pytest.approx(fine_detail(whole).std(), rel=0.1)


@given(st.integers(300, 700), st.integers(300, 700), st.integers(0, 99))
def test_a_proxy_that_is_left_alone_gives_back_exactly_the_source(width, height, seed):
    layout = Layout(width, height, "yuv420", brush=2, assisted=True)
    random = np.random.default_rng(seed)
    source = [random.integers(256, size=x[2:], dtype="B") for x in layout.plane_shapes.values()]
    small, gains = proxy_of(source, layout.proxy), random.integers(256, size=(9, 9), dtype="B")
    assert all(map(np.array_equal, enlarged(small, gains, small, source, (0, 0)), source))


@pytest.mark.parametrize(("side", "cell"), [(3, 1), (1, 2), (9, 2), (11, 1), (3, 4)])
def test_faster_pooling_gives_the_same_means(side, cell):
    class Means(torch.nn.Module):
        def forward(self, x):
            return local_mean(x, side, cell)

    planes = np.random.default_rng(0).random((1, 2, 12, 28), np.float32)
    graph = with_faster_pooling(trace_to_onnx(Means(), {"x": planes}, ["means"]))
    core, exact = openvino_core(), {"INFERENCE_PRECISION_HINT": "f32"}
    model = core.compile_model(core.read_model(graph.SerializeToString()), "CPU", exact)
    assert model(planes)[0] == pytest.approx(Means()(torch.tensor(planes)).numpy(), abs=1e-5)
