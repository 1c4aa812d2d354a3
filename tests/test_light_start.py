"""Painting without torch: its stand-in, and an install that lacks it."""

import json
import os
import subprocess
import sys
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from media import save, scene

from engines.compile.check import check_stream, reference_pictures
from engines.compile.selection import EngineConfig, without_compiling
from engines.errors import LEFT_OUT_OF_LIGHT_INSTALL, EngineError, UsageError
from engines.layout import Layout
from engines.networks import load_network, make_generator, stored_network
from engines.runtimes.numpy_cpu import NumpyRuntime
from engines.runtimes.onnx_runtime import import_onnxruntime
from engines.runtimes.reference import eager_streams
from engines.step.spec import MaskSource, StepSpec
from engines.styles.catalogue import find_style
from engines.styles.encoding import encoder_of
from engines.tracing import functional, without_torch
from engines.tracing.graph import Recording
from engines.tracing.tensor import Tensor

LIGHT_STREAMER = f"""
import sys
sys.modules.update(dict.fromkeys({LEFT_OUT_OF_LIGHT_INSTALL}))
from streamer.__main__ import main
main()
"""
OPERATIONS = {
    "conv": lambda F, x, w: F.conv2d(x, w, w[:, 0, 0, 0], 2, 1),
    "dilated and grouped": lambda F, x, w: F.conv2d(x, w[:, :2], None, 1, 2, 2, 2),
    "cells": lambda F, x, w: F.avg_pool2d(x, (2, 3)),
    "window": lambda F, x, w: F.avg_pool2d(x, (1, 5), 1, (0, 2), count_include_pad=False),
    "edge": lambda F, x, w: F.pad(x, [1, 0, 2, 3], "replicate"),
    "nearest": lambda F, x, w: F.interpolate(x, (7, 13)),
    "bilinear": lambda F, x, w: F.interpolate(x, scale_factor=2.0, mode="bilinear"),
    "warp": lambda F, x, w: F.grid_sample(x, x[..., :2], "bilinear", "border", False),
    "cubic warp": lambda F, x, w: F.grid_sample(x, x[..., :2], "bicubic", "border", False),
    "shuffle": lambda F, x, w: F.pixel_shuffle(x, 2),
    "unshuffle": lambda F, x, w: F.pixel_unshuffle(x[..., :4, :4], 2),
    "index": lambda F, x, w: x[0, None, ..., -1, 1::2],
    "promotion": lambda F, x, w: (
        (x * 3).long() / 2 + (x > 0) * 0.5 - x.round().half() * w[0, 0, 0, 0].round()
    ),
}


@pytest.mark.parametrize("name", OPERATIONS)
@given(rows=st.integers(4, 7), columns=st.integers(5, 8))
def test_the_stand_in_and_its_onnx_agree_with_torch(name, rows, columns):
    random, operation = np.random.default_rng(0), OPERATIONS[name]
    x, w = (random.normal(size=s).astype("f") for s in [(1, 4, rows, columns), (2, 4, 3, 3)])
    wanted = operation(F, torch.tensor(x), torch.tensor(w)).numpy()
    ours = operation(functional, Tensor(x, recording := Recording({}), "x"), Tensor(w))
    model = recording.model(
        {"x": (x.dtype, x.shape)}, {"y": (ours.name, (ours.dtype, ours.shape))}, 17
    )
    [exported] = (
        import_onnxruntime().InferenceSession(model.SerializeToString()).run(None, {"x": x})
    )
    for result in ours.value, exported:
        np.testing.assert_allclose(result, wanted, atol=2e-3, strict=True)


def test_a_value_that_depends_on_the_input_cannot_steer_a_trace():
    with pytest.raises(TypeError, match="every input"):
        bool(Tensor(np.float32(1), Recording({}), "x") > 0)


@pytest.mark.parametrize(
    ("names", "mask", "pixels", "quality"),
    [
        (["udnie", "cartoon"], MaskSource.PERSON, "rgb", "best"),
        pytest.param(["la-calanque"], MaskSource.PICTURE, "yuv420", "fast", marks=pytest.mark.slow),
        pytest.param(
            ["comic", "pencil"], MaskSource.PROBABILITY, "deep", "fast", marks=pytest.mark.slow
        ),
    ],
)
def test_the_numpy_engine_agrees_with_torch(names, mask, pixels, quality):
    spec = StepSpec(tuple(map(find_style, names)), Layout(401, 230, pixels, 2, quality, True), mask)
    assert check_stream(NumpyRuntime().load(b"", spec, "fp32")(), spec) > 65


@pytest.mark.parametrize(
    ("architecture", "settings"),
    [
        ("unet", {}),
        ("painter", {"width": 16}),
        ("painter", {"width": 16, "local": True, "versatile": True, "recolours": True}),
    ],
)
def test_so_do_the_networks_that_no_built_in_style_uses(style, architecture, settings):
    torch.manual_seed(0)
    network = make_generator(architecture, settings)
    vector = network.neutral_style().numpy()
    own = replace(style, network=stored_network(architecture, network), vector=vector)
    spec = StepSpec((own,), Layout(160, 90, "rgb", 2, "best", True))
    wanted = without_torch(reference_pictures, spec, False)
    assert check_stream(eager_streams(spec)(), spec, wanted=wanted) > 65


def test_a_painting_of_any_shape_is_encoded_as_torch_would():
    style = find_style("la-calanque")
    # At these sizes, none of the palette's samples falls exactly between two pixels.
    for picture in scene(width=401, height=473), scene(width=613, height=401):
        wanted = load_network(style).encode(torch.tensor(picture).permute(2, 0, 1)[None] / 255)
        np.testing.assert_allclose(encoder_of(style)(picture), wanted[0], atol=0.01)


@pytest.mark.parametrize("settings", [{"blocks": 3}, {"blocks": 10**9}, {"width": 10**6}])
def test_settings_that_do_not_fit_the_weights_are_refused_without_torch_too(settings):
    network = (style := find_style("monet")).network
    with pytest.raises(UsageError, match="does not hold a network"):
        without_torch(
            load_network,
            replace(style, network=replace(network, settings=network.settings | settings)),
        )


def test_a_fault_in_the_child_is_one_line():
    with pytest.raises(EngineError, match=r"^ValueError: invalid literal.*'x'"):
        without_torch(int, "x")


def test_few_frames_take_torch_where_it_repays_its_import_or_is_needed(style, monkeypatch):
    imported = replace(style, network=stored_network("johnson", make_generator("johnson", {})))
    assert without_compiling(EngineConfig(), [style], 1).engine == "torch"
    assert without_compiling(EngineConfig(precision="int8"), [style], 1).engine == "auto"
    monkeypatch.setitem(sys.modules, "torch", None)
    assert without_compiling(EngineConfig(), [style], 5).engine == "numpy"
    assert without_compiling(EngineConfig(), [style, imported], 1).engine == "torch"


def light_streamer(folder, *arguments):
    """With a cold cache, and from a folder whose own files must not be imported."""
    (folder / "pickle.py").write_text("raise SystemExit(9)")
    return subprocess.run(
        [sys.executable, "-P", "-c", LIGHT_STREAMER, *map(str, arguments)],
        env=os.environ | {"STREAMER_CACHE": str(folder / "cache")},
        cwd=folder,
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize("kind", ["video", "still"])
def test_a_cold_start_needs_no_torch(kind, clip, tmp_path):
    painting = save(tmp_path / "painting.png", scene())
    job = {"video": [clip, "out.mp4"], "still": [painting, "out.png", "--only", "clothes"]}[kind]
    done = light_streamer(tmp_path, "stylize", *job, "--style", painting, "--brush", 2, "--json")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["engine"] == {"video": "openvino", "still": "numpy"}[kind]


def test_other_commands_say_what_to_add(tmp_path):
    done = light_streamer(tmp_path, "export", "udnie", "-o", "udnie.onnx")
    assert done.returncode == 1
    assert done.stderr == "error: this needs torch: in the checkout, run `pip install .`\n"


def test_the_light_install_is_the_whole_one_less_what_is_left_out():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())
    kept = [
        x for x in project["project"]["dependencies"] if not x.startswith(LEFT_OUT_OF_LIGHT_INSTALL)
    ]
    assert project["dependency-groups"]["light"] == kept
