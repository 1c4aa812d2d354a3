"""The `tensorrt` engine: real builds, and the runner against a stand-in for the card."""

import json
import logging
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache, partial

import numpy as np
import onnx
import pytest
import torch
from media import gap, read_rgb, run_streamer
from vendor_signatures import PYCUDA_FILE, read_pycuda

import streamer
from engines.compile.probe import frames_to_inputs, pan, probe_inputs
from engines.compile.selection import EngineConfig, Wanted, start_stream
from engines.errors import EngineError
from engines.layout import Layout
from engines.networks import make_generator, stored_network
from engines.runtimes import nvidia
from engines.runtimes.pycuda_gpu import PyCudaGpu, open_gpu
from engines.runtimes.reference import TorchRuntime
from engines.runtimes.tensorrt_gpu import TensorRtRuntime
from engines.step.spec import MaskSource, StepSpec
from engines.styles.catalogue import find_style
from engines.styles.file import Style
from streamer.offline.bench.bare import bare_spec
from streamer.settings import Settings
from streamer.tools.compiling import compile_engine

tensorrt_rtx = pytest.importorskip("tensorrt_rtx", reason="it has no build for this platform")
import fake_gpu  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore:Use :DeprecationWarning")  # its bindings' own

FRAME = 320, 180, "yuv420"
LAYOUT = Layout(*FRAME, brush=2)
CHOICE = EngineConfig("tensorrt", "fp16", "fast", brush=2)
SPEC = StepSpec((find_style("starry-night"),), LAYOUT)
# The flow is the same for every network, and is most of the time that a build takes.
WITHOUT_FLOW = Layout(321, 33, "rgb", 2, "best", assisted=True)
no_real_gpu = pytest.mark.skipif(nvidia.has_gpu(), reason="this machine has a GPU")


@cache
def graph():
    return SPEC.graph()


def paint(inputs):
    with torch.inference_mode():
        outputs = graph()({name: torch.tensor(array) for name, array in inputs.items()})
    return {name: output.numpy() for name, output in outputs.items()}


exported = cache(partial(TensorRtRuntime.onnx, None))


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.setattr(TensorRtRuntime, "onnx", staticmethod(exported))
    open_gpu.cache_clear()
    yield (plugged := fake_gpu.plug_in(monkeypatch, paint))
    open_gpu.cache_clear()
    assert plugged.pushed == 0  # or PyCUDA aborts at exit


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("STREAMER_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def frames(count=7):
    return list(frames_to_inputs(SPEC, pan(LAYOUT, count)))


def start(config=CHOICE):
    return start_stream(Wanted(SPEC.styles, FRAME, config))


def tensors_of(spec):
    """The shape and type of all that the step may take, and of all that it returns."""
    state = spec.graph().blank_state()
    inputs = {k: (v.shape, v.dtype.str) for k, v in (next(probe_inputs(spec)) | state).items()}
    return inputs, {f"new_{name}": inputs[name] for name in (*spec.layout.plane_shapes, *state)}


def assert_builds(monkeypatch, spec, precision="fp16", read=None):
    monkeypatch.setattr(tensorrt_rtx, "Builder", fake_gpu.Builder)
    built = fake_gpu.Builder.built.pop(TensorRtRuntime().build(spec, precision))
    inputs, outputs = tensors_of(spec)
    assert built == [{name: inputs[name] for name in read or inputs}, outputs]


@no_real_gpu
@pytest.mark.parametrize(
    "architecture", ["animegan", "johnson", "mgan", "microast", "resnet", "vgg-adain"]
)
@pytest.mark.slow
def test_each_importable_architecture_builds_with_all_the_ports(monkeypatch, architecture):
    network, layout = make_generator(architecture, {}), replace(WITHOUT_FLOW, pixels="deep")
    style = Style(
        "", "", "", stored_network(architecture, network), network.neutral_style().numpy()
    )
    assert_builds(monkeypatch, StepSpec((style,), layout))


@no_real_gpu
def test_the_bare_generator_that_the_bench_times_builds(monkeypatch, style):
    assert_builds(monkeypatch, bare_spec(style, 64, 64), read=["rgb", "style"])


@no_real_gpu
@pytest.mark.parametrize(
    ("name", "precision"),
    [
        ("starry-night", "int8"),
        ("la-calanque", "fp16"),
        pytest.param("la-calanque", "int8", marks=pytest.mark.slow),
        pytest.param("pastel", "fp32", marks=pytest.mark.slow),
    ],
)
def test_engines_build_with_the_right_tensors(monkeypatch, name, precision):
    spec = StepSpec((find_style(name),), WITHOUT_FLOW)
    unread = set() if spec.has_weights else {"style"}
    assert_builds(monkeypatch, spec, precision, tensors_of(spec)[0].keys() - unread)


@no_real_gpu
@pytest.mark.parametrize(
    ("mask", "layout"),
    [
        (MaskSource.PERSON, Layout(1920, 1080, "yuv420", 1, "best", assisted=True)),
        (MaskSource.PICTURE, WITHOUT_FLOW),
    ],
)
@pytest.mark.slow
def test_a_mask_and_a_second_style_are_in_the_one_engine(monkeypatch, style, mask, layout):
    assert_builds(monkeypatch, StepSpec((style, find_style("monet")), layout, mask))


def test_the_fp16_graph_has_fp16_convolutions_and_fp32_statistics(style):
    model = onnx.load_from_string(TensorRtRuntime().onnx(SPEC, "fp16"))
    inferred = onnx.shape_inference.infer_shapes(model, strict_mode=True).graph.value_info
    types = {value.name: value.type.tensor_type.elem_type for value in inferred}

    def types_of(*operators):
        return {types[node.output[0]] for node in model.graph.node if node.op_type in operators}

    assert types_of("Conv") == {onnx.TensorProto.FLOAT16}
    assert types_of("ReduceMean", "Sqrt", "GridSample") == {onnx.TensorProto.FLOAT}


@no_real_gpu
@pytest.mark.slow
def test_compile_works_without_a_card_and_writes_onnx(tmp_path, empty_cache):
    arguments = "compile", "udnie", "--engine", "tensorrt", "--size", "320x180", "--json"
    result = json.loads(run_streamer(*arguments, "--onnx", tmp_path / "a.onnx").stdout)
    assert (result["precision"], result["quality"]) == ("fp16", "best")
    assert "no NVIDIA GPU" in result["unchecked_because"]
    assert [str(path) for path in empty_cache.glob("*.engine")] == [result["path"]]
    onnx.checker.check_model(tmp_path / "a.onnx")
    assert "-y" in run_streamer(*arguments, "--onnx", tmp_path / "a.onnx").stderr


@no_real_gpu
@pytest.mark.parametrize("engine", ["tensorrt", "torch-tensorrt", "cuda"])
def test_without_a_card_a_named_engine_says_so(style, engine):
    with pytest.raises(EngineError, match=f"^{engine}: no NVIDIA GPU"):
        start(EngineConfig(engine))


def test_the_runner_overlaps_frames_and_paints_as_the_reference_does(style, gpu):
    _, stream = start()
    reference = TorchRuntime().load(b"", SPEC, "fp32")()
    allocations = len(gpu.memories), len(gpu.pinned)
    gpu.copies.clear()
    inputs, gpu.replays = frames(9), 0
    ours = [stream(inputs[0]), *stream.run_all(inputs[1:])]
    for planes, wanted in zip(ours, reference.run_all(inputs), strict=True):
        assert max(map(gap, planes, wanted)) < 1e-3  # channels-last rounds a pixel differently
    assert gpu.most_in_flight == 3
    assert gpu.replays == len(inputs) - 3  # each slot runs once before it is captured
    assert len(gpu.copies) == 2 * len(inputs)  # one each way, so the state stayed on the device
    assert (len(gpu.memories), len(gpu.pinned)) == allocations


@pytest.mark.parametrize(
    ("owner", "name"), [(PyCudaGpu, "wait"), (fake_gpu.Event, "synchronize")], ids=["GPU", "host"]
)
@pytest.mark.slow
def test_the_stand_in_catches_a_missing_wait(style, gpu, monkeypatch, owner, name):
    _, stream = start()
    monkeypatch.setattr(owner, name, lambda *_: None)
    with pytest.raises(AssertionError, match="two queues"):
        list(stream.run_all(frames()))


def test_a_snapshot_with_frames_in_flight_goes_on_exactly(gpu):
    (engine, stream), inputs = start(), frames()
    running = stream.run_all(inputs)
    next(running), next(running)
    (other := engine.open_stream()).restore(stream.snapshot())
    for ours, theirs in zip(other.run_all(inputs[2:]), running, strict=True):
        assert np.array_equal(ours[0], theirs[0])


def test_an_engine_that_cannot_be_captured_runs_all_the_same(gpu, monkeypatch, caplog):
    monkeypatch.setattr(fake_gpu.DriverLibrary, "cuGraphInstantiateWithFlags", lambda *_: 900)
    assert len(list(start()[1].run_all(frames()))) == 7
    assert (gpu.replays, gpu.graphs) == (0, {})
    assert "without a CUDA graph" in caplog.text


def test_the_stand_in_refuses_a_call_that_the_real_module_would(gpu):
    with pytest.raises(AssertionError, match="has no"):
        fake_gpu.Driver.mem_alloc("many")
    with pytest.raises(AssertionError, match="has no"):
        fake_gpu.IExecutionContext(None).set_tensor_address(0, "y")


def test_the_recorded_signatures_are_this_pycudas():
    pytest.importorskip("pycuda.driver", exc_type=ImportError)
    assert read_pycuda() == json.loads(PYCUDA_FILE.read_text())


def test_an_abandoned_run_leaves_nothing_in_flight(style, gpu):
    painted = start()[1].run_all(frames())
    next(painted)
    painted.close()
    assert len(gpu.done) == len(gpu.issued)


def test_auto_prefers_the_gpu_and_codecs_that_fail_their_trial_are_passed_over(clip, tmp_path, gpu):
    options = {"brush": 2, "crf": 0, "smoothing": 0}  # with more, the two use different flows
    ours = streamer.stylize(clip, tmp_path / "gpu.mp4", quality="fast", **options)
    theirs = streamer.stylize(clip, tmp_path / "cpu.mp4", engine="torch", **options)
    assert (ours.engine, ours.precision) == ("tensorrt", "fp16")
    assert gap(read_rgb(ours.output), read_rgb(theirs.output)) < 1e-3


def test_an_engine_built_without_its_card_is_checked_at_first_use(style, gpu, empty_cache, caplog):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(nvidia, "has_gpu", lambda: False)
        assert compile_engine(Settings(style, config=CHOICE), FRAME, None, False).unchecked_because
    caplog.set_level(logging.INFO)
    start()
    assert "compiling" not in caplog.text
    checked_frames = gpu.launches
    start()
    assert gpu.launches == checked_frames > 0
    assert gpu.kernel_builds == 1


@pytest.mark.slow
def test_full_tensorrt_is_preferred_and_keeps_timings(style, gpu, empty_cache, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorrt", tensorrt_rtx)  # it has the same calls
    for precision in "fp16", "fp32":
        start(replace(CHOICE, precision=precision))
    assert sorted(path.suffix for path in empty_cache.iterdir()) == [".engine"] * 2 + [".timings"]


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (lambda outputs: outputs | {"new_age": outputs["new_age"] * np.nan}, "NaN"),
        (lambda outputs: outputs | {"new_y": outputs["new_y"] // 2}, "dB from the reference"),
    ],
)
def test_a_wrong_engine_is_refused_with_the_reason(style, gpu, empty_cache, fault, reason):
    gpu.paint = lambda inputs: fault(paint({k: np.nan_to_num(v) for k, v in inputs.items()}))
    with pytest.raises(EngineError, match=reason):
        start()


@pytest.mark.slow
def test_running_out_of_memory_is_explained_and_auto_goes_on(style, gpu, caplog):
    start()
    gpu.free_bytes = 1000
    with pytest.raises(EngineError, match=r"out of GPU memory.*no size would fit"):
        start()
    assert start(replace(CHOICE, engine="auto", precision="auto"))[0].name in (
        "cuda",
        "openvino",
    )
    assert "out of GPU memory" in caplog.text


@pytest.mark.parametrize("free", [lambda held: held[0].close(), list.clear])
def test_a_stream_that_is_freed_on_another_thread_leaks_nothing(gpu, free):
    held = [start()[1]]
    slot = weakref.ref(held[0]._slots[0])
    with ThreadPoolExecutor() as other:
        other.submit(free, held).result()
    assert (slot(), gpu.leaked) == (None, 0)


def test_a_driver_that_is_too_old_is_named(gpu, empty_cache, monkeypatch):
    def refuse(logger):
        raise TypeError("pybind11::init(): factory function returned nullptr")

    monkeypatch.setattr(tensorrt_rtx, "Builder", refuse)
    with pytest.raises(EngineError, match="r580"):
        start()


WARM_START = """
import sys, pytest, fake_gpu, streamer
fake_gpu.plug_in(pytest.MonkeyPatch(), lambda inputs: {{"new_" + k: v for k, v in inputs.items()}})
fake_gpu.Builder.built = type("Any", (), {{"__getitem__": lambda *_: {tensors}}})()
report = streamer.stylize(*sys.argv[1:], brush=2, quality="fast")
print(report.engine, "torch" in sys.modules)
"""


def test_a_warm_start_imports_no_torch(style, gpu, clip, tmp_path, request):
    start()
    script = WARM_START.format(tensors=tensors_of(SPEC))
    command = [sys.executable, "-c", script, clip, tmp_path / "out.mp4"]
    assert (
        subprocess.check_output(command, cwd=request.path.parent, text=True) == "tensorrt False\n"
    )
