"""Other projects' checkpoints, and any painting, as styles."""

import os
import subprocess
import sys
from pathlib import Path

import foreign_networks as foreign
import numpy as np
import pytest
import torch
from media import gap, run_streamer, scene
from PIL import Image
from safetensors.torch import save_file

from engines.compile.export import trace_to_onnx
from engines.errors import UsageError
from engines.networks import load_network
from engines.styles.catalogue import built_in_styles, find_style
from engines.styles.foreign.tensors import read_tensors
from engines.tensors import to_batch
from streamer import Stylizer
from streamer.offline.training import import_style

PHOTO = to_batch([scene(0, 64, 48)]) / 255
ONE_STYLE = [
    foreign.fast_neural_style,
    foreign.cyclegan,
    foreign.short_cyclegan_with_dropout,
    foreign.animegan,
]


def assert_paints(style, expected):
    painted, _ = load_network(style)(
        PHOTO, torch.zeros(1, 4, 12, 16), torch.tensor(style.vector)[None]
    )
    assert expected.clamp(0, 1).std() > 0.03
    torch.testing.assert_close(painted, expected.clamp(0, 1), atol=2e-3, rtol=0)


def made_up(network, path):
    torch.manual_seed(0)
    expected = network(checkpoint := foreign.Checkpoint(), PHOTO)
    torch.save(dict(checkpoint), path)
    return checkpoint, expected


@pytest.fixture
def painting(tmp_path):
    Image.fromarray(scene(90, 512, 512)[::-1, :, ::-1]).save(path := tmp_path / "my painting.png")
    return path


@pytest.mark.parametrize("network", ONE_STYLE)
def test_a_checkpoint_paints_as_in_its_own_project(tmp_path, network):
    _, expected = made_up(network, path := tmp_path / "candy.pth")
    assert_paints(find_style(path), expected)


@pytest.mark.parametrize("form", ["old", "parallel", "wrapped", "half", "safetensors", "onnx"])
def test_a_checkpoint_however_it_was_saved(tmp_path, form):
    checkpoint, expected = made_up(foreign.fast_neural_style, path := tmp_path / "a.model")
    if form == "onnx":

        class Traced(torch.nn.Module):
            def forward(self, x):
                return foreign.fast_neural_style(checkpoint, x / 255) * 255

        def norm(name, x):
            return torch.nn.functional.instance_norm(
                x, None, None, checkpoint[f"{name}.weight"], checkpoint[f"{name}.bias"]
            )

        checkpoint.norm = norm
        model = trace_to_onnx(Traced(), {"input1": np.ones((1, 3, 224, 224), "f")}, ["output1"])
        (path := tmp_path / "mosaic-9.ONNX").write_bytes(model.SerializeToString())
    elif form == "safetensors":
        save_file({k: v.clone() for k, v in checkpoint.items()}, path := tmp_path / "a.safetensors")
    else:
        content = {
            "parallel": {f"module.{key}": value for key, value in checkpoint.items()},
            "wrapped": {"epoch": 2, "state_dict": dict(checkpoint)},
            "half": {key: value.half() for key, value in checkpoint.items()},
        }.get(form, dict(checkpoint))
        torch.save(content, path, _use_new_zipfile_serialization=form != "old")
    assert_paints(find_style(path), expected)


@pytest.mark.parametrize("network", [foreign.adain, foreign.microast])
def test_a_network_of_several_files_takes_any_painting(tmp_path, painting, network):
    torch.manual_seed(0)
    expected = network(files := {}, PHOTO, to_batch([np.asarray(Image.open(painting))]) / 255)
    paths = [tmp_path / f"{name}.pth.tar" for name in files]
    for path, checkpoint in zip(paths, files.values(), strict=True):
        torch.save(dict(checkpoint), path)
    assert_paints(find_style(f"{paths[-1]}#{painting}"), expected)
    import_style(paths, output := tmp_path / "any.safetensors", [], overwrite=False)
    assert_paints(find_style(f"{output}#{painting}"), expected)
    with pytest.raises(UsageError, match="#PAINTING"):
        find_style(output)
    paths[0].unlink()
    with pytest.raises(UsageError, match="missing"):
        find_style(f"{paths[-1]}#{painting}")


@pytest.mark.slow
def test_importing_calibrates_and_the_engines_agree(tmp_path):
    made_up(foreign.cyclegan, checkpoint := tmp_path / "latest_net_G.pth")
    output = tmp_path / "a.safetensors"
    assert run_streamer("import", checkpoint, "-o", output).returncode == 0
    style = find_style(output)
    assert (style.name, style.family) == ("a", "cyclegan")
    reference = Stylizer(checkpoint, engine="torch", brush=2)(scene())
    assert gap(Stylizer(checkpoint, brush=2)(scene()), reference) < 3
    assert gap(Stylizer(output, precision="int8", brush=2)(scene()), reference) < 8


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("cut", "cut short"),
        ("empty", "cut short"),
        ("unknown", "known network"),
        ("layers", "layers differ"),
        ("nan", "NaN"),
        ("code", "holds code"),
    ],
)
def test_a_bad_checkpoint_says_why(tmp_path, fault, words):
    checkpoint, _ = made_up(foreign.fast_neural_style, path := tmp_path / "a.pth")
    contents = {
        "unknown": {"fc.weight": torch.ones(2, 2)},
        "layers": checkpoint | {"conv2.conv2d.weight": torch.ones(16, 8, 5, 5)},
        "nan": checkpoint | {"in1.bias": torch.full([8], torch.nan)},
        "code": {"model": Trap(tmp_path / "sprung")},
    }
    if fault in contents:
        torch.save(dict(contents[fault]), path)
    else:
        os.truncate(path, path.stat().st_size // 2 * (fault == "cut"))
    with pytest.raises(UsageError, match=words):
        find_style(path)
    assert not (tmp_path / "sprung").exists()


def test_every_family_is_built_in():
    assert {s.family for s in built_in_styles().values()} == {
        "cin",
        "adain",
        "mgan",
        "cyclegan",
        "drawn",
    }


def tinted(path, colour):
    Image.fromarray((scene(0, 300, 200) // 3 + colour).astype(np.uint8)).save(path)
    return path


def test_any_painting_gives_its_colours_and_two_blend(tmp_path):
    red, blue = (
        tinted(tmp_path / "a, red.jpg", (160, 20, 20)),
        tinted(tmp_path / "b.webp", (20, 20, 160)),
    )
    with Stylizer(red) as stylizer:
        assert gap(stylizer(scene()).mean((0, 1)), np.mean(Image.open(red), (0, 1))) < 12
        stylizer.change(f"{red.rename(tmp_path / 'a.jpg')}:0.5,{blue}:0.5")
        stylizer.reset()
        mixed = stylizer(scene()).mean((0, 1))
    assert mixed[0] == pytest.approx(mixed[2], abs=25)
    assert mixed[1] < mixed[0] - 30


def test_a_painting_however_it_was_saved(tmp_path, painting):
    picture, clean = Image.open(painting), find_style(painting).vector
    (exif := Image.Exif())[0x112] = 6
    picture.transpose(Image.Transpose.ROTATE_90).save(
        tmp_path / "a.JPG", exif=exif, quality=98, subsampling=0
    )
    picture.convert("CMYK").save(tmp_path / "b.tif")
    picture.save(tmp_path / "c.heic", quality=95)
    picture.convert("RGBA").save(tmp_path / "no extension", "png")
    other = np.linalg.norm(find_style("la-calanque").vector - clean)
    for name in ("a.JPG", "b.tif", "c.heic", "no extension"):
        assert np.linalg.norm(find_style(tmp_path / name).vector - clean) < other / 8


@pytest.mark.parametrize("size", [(1, 1), (3000, 20), (40, 900)])
def test_a_blank_or_oddly_shaped_painting_still_paints(tmp_path, size):
    Image.new("L", size, 255).save(tmp_path / "a.png")
    light = scene().min(2) > 128  # what is dark in the source stays dark
    assert Stylizer(tmp_path / "a.png")(scene())[light].mean() > 200


def test_a_damaged_painting_says_so(painting):
    os.truncate(painting, 2000)
    with pytest.raises(UsageError, match="damaged"):
        find_style(painting)


@pytest.mark.slow
def test_a_warm_start_with_a_painting_and_a_region_needs_no_torch(clip, painting, tmp_path):
    arguments = f"{str(clip)!r}, 'a.mp4', {str(painting)!r}"
    call = f"streamer.stylize({arguments}, only='person', overwrite=True)"
    program = [sys.executable, "-c", f"import sys, streamer; {call}; print('torch' in sys.modules)"]
    assert [subprocess.check_output(program, cwd=tmp_path) for _ in range(2)][1] == b"False\n"


def test_a_texture_has_the_size_and_follows_the_seed(tmp_path):
    for seed in (0, 1):
        run_streamer(
            "texture",
            tmp_path / f"{seed}.png",
            "--style=wheat-field",
            "--size=200x120",
            "--seed",
            seed,
        )
    first, second = (np.asarray(Image.open(tmp_path / f"{seed}.png")) for seed in (0, 1))
    assert first.shape == (120, 200, 3)
    assert gap(first, second) > 15


def test_a_checkpoint_from_before_torch_1_6_is_read_exactly_and_its_code_is_never_run(tmp_path):
    def saved(content):
        torch.save(content, tmp_path / "a.pth", _use_new_zipfile_serialization=False)
        return tmp_path / "a.pth"

    whole = torch.arange(24.0).view(4, 6)
    tensors = {"turned": whole.T, "part": whole[1:, 2::2], "none": torch.empty(0, 3)}
    tensors |= {"learnt": torch.nn.Parameter(whole.half()), "count": torch.tensor(7)}
    read = read_tensors(path := saved(tensors))
    assert {k: v.tolist() for k, v in read.items()} == {k: v.tolist() for k, v in tensors.items()}
    for last in whole, torch.empty(0):  # in its numbers, and in its length
        path.write_bytes(saved({"last": last}).read_bytes()[:-3])
        with pytest.raises(UsageError, match="cut short"):
            read_tensors(path)
    with pytest.raises(UsageError, match="holds code"):
        read_tensors(saved({"weight": whole, "trap": Trap(tmp_path / "sprung")}))
    assert not (tmp_path / "sprung").exists()
