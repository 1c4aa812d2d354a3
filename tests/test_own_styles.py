"""`streamer train`, and each family's method, for a few steps. Random features stand in for VGG."""

import hashlib
import os
import signal
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from media import gap, scene
from PIL import Image
from safetensors.torch import load_file, save_file
from torch.utils._python_dispatch import TorchDispatchMode

from calibration.losses.discriminators import MarkovianDiscriminator, PatchGan
from calibration.losses.temporal import lattice_loss
from calibration.methods import make_method
from calibration.methods.cin import Cin
from calibration.methods.cyclegan import ReplayBuffer
from calibration.methods.method import Materials
from calibration.pretrained import vgg
from calibration.recipe import make_recipe
from calibration.training import own_style, run
from calibration.training.trainer import Trainer
from engines.networks.painter import is_grading
from engines.networks.published.layers import InstanceNorm
from engines.styles.catalogue import family_of, find_style
from engines.styles.file import read_styles
from streamer import Interrupted, StreamerError, Stylizer, UsageError
from streamer.offline import training
from streamer.offline.training import parse_settings, train_style

QUICK = {"method": "cin", "steps": 4, "crop": 104, "short_side": 160}


@pytest.fixture(autouse=True)
def stand_ins(tmp_path_factory, monkeypatch, request):
    full = "mgan-paper" in request.node.name  # whose generator holds VGG's own layers
    save_file(
        vgg.random_vgg_weights(widths=(64, 128, 256, 512) if full else (16,) * 4),
        path := tmp_path_factory.mktemp("vgg") / "vgg",
    )
    monkeypatch.setattr(vgg, "download_weights", lambda _: path)
    monkeypatch.setattr("calibration.training.own_style.has_vgg19", lambda: False)
    monkeypatch.setitem(own_style.GRADED_WEIGHTS, "subject", 0)  # it would download DINOv2
    monkeypatch.setattr("calibration.ranges.CROPS", 4)
    monkeypatch.setattr("calibration.ranges.SIDE", 128)
    if "calibrated_file" not in request.node.name:  # which checks the preview's real size
        monkeypatch.setattr("calibration.training.preview.SIZE", (64, 48))
    for method in "cin", "adain", "cyclegan":
        monkeypatch.setattr(f"calibration.methods.{method}.TARGET_CROPS", 8)
    monkeypatch.setattr("calibration.methods.adain.CALIBRATED_PAINTINGS", 2)


@pytest.fixture
def paintings(tmp_path):
    (folder := tmp_path / "paintings").mkdir()
    for name, colour in (("St. Red, 1900", (170, 0, 0)), ("train", (0, 0, 170))):
        Image.fromarray((scene() // 3 + colour).astype(np.uint8)).save(folder / f"{name}.PNG")
    return sorted(folder.iterdir())


@pytest.fixture
def output(tmp_path):
    return tmp_path / "mine.safetensors"


def paint(style):
    return Stylizer(style, engine="torch", brush=2)(scene())


def test_a_folder_of_paintings_makes_one_calibrated_file(paintings, output, clip, caplog):
    (paintings[0].parent / "broken.jpg").write_text("no picture")
    made = train_style([paintings[0].parent], output, QUICK, content=clip)
    assert made.styles == ["st.-red-1900", "train"]
    assert "skipped 1 unreadable" in caplog.text
    assert [np.argmax(paint(f"{output}#{name}").mean((0, 1))) for name in made.styles] == [0, 2]
    assert read_styles(output)[0].network.int8_ranges
    assert Image.open(output.with_suffix(".preview.jpg")).size == (1440, 720)
    assert not list(output.parent.glob(".*"))


def test_a_seed_repeats_a_run(paintings, output):
    def vector(seed):
        train_style(paintings[:1], output, QUICK | {"seed": seed}, overwrite=True)
        return find_style(output).vector

    assert np.array_equal(first := vector(1), vector(1))
    assert not np.array_equal(first, vector(2))


def test_adding_a_style_trains_only_its_vector(paintings, output):
    train_style(paintings[:1], output, QUICK, add_to="udnie")
    train_style(paintings[1:], output, QUICK, add_to=str(output))
    *old, red, blue = read_styles(output)
    assert [(s.name, s.vector.tobytes()) for s in old] == [
        (s.name, s.vector.tobytes()) for s in family_of("udnie")
    ]
    assert red.network.weights_digest == find_style("udnie").network.weights_digest
    assert not np.allclose(red.vector, blue.vector, atol=1e-3)
    with pytest.raises(UsageError, match="already"):
        train_style(paintings[1:], output, QUICK, add_to=str(output))


def at_step(step, action, monkeypatch):
    advance, steps = Trainer.advance, []

    def watched(self):
        steps.append(self.progress.step)
        if self.progress.step == step and steps.count(step) == 1:
            action()
        return advance(self)

    monkeypatch.setattr(Trainer, "advance", watched)
    return steps


def test_a_run_that_dies_continues_from_its_checkpoint(paintings, output, monkeypatch):
    def die():
        raise SystemExit

    monkeypatch.setattr(run, "CHECKPOINT_SECONDS", 0)
    steps = at_step(2, die, monkeypatch)
    with pytest.raises(SystemExit):
        train_style(paintings[:1], output, QUICK)
    assert not output.exists()
    train_style(paintings[:1], output, QUICK)
    assert steps == [0, 1, 2, 2, 3]


def test_ctrl_c_leaves_a_style_and_can_be_continued(paintings, output, monkeypatch):
    steps = at_step(1, lambda: os.kill(os.getpid(), signal.SIGINT), monkeypatch)
    with pytest.raises(Interrupted) as caught:
        train_style(paintings[:1], output, QUICK)
    assert np.argmax(paint(caught.value.partial).mean((0, 1))) == 0
    train_style(paintings[:1], output, QUICK)
    assert steps == [0, 1, 2, 3]


def test_a_checkpoint_needs_y_to_be_discarded_and_one_of_0_4_continues(
    paintings, output, monkeypatch
):
    parts, fingerprint = [], training.fingerprint_parts
    monkeypatch.setattr(
        training, "fingerprint_parts", lambda m: parts.append(fingerprint(m)) or parts[-1]
    )
    steps = at_step(1, lambda: os.kill(os.getpid(), signal.SIGINT), monkeypatch)
    with pytest.raises(Interrupted):
        train_style(paintings[:1], output, QUICK)
    with pytest.raises(UsageError, match=r"seed \(was 0\)"):
        train_style(paintings[:1], output, QUICK | {"seed": 1})
    [record] = output.parent.glob(".*/record")
    record.rename(record.with_name("job")).write_bytes(
        hashlib.sha256(repr(parts[0]).encode()).digest()
    )
    train_style(paintings[:1], output, QUICK)
    assert steps == [0, 1, 2, 3]


@pytest.mark.parametrize("graded", [False, True])
def test_a_checkpoint_from_before_grading_or_outlines_continues(
    paintings, output, monkeypatch, graded
):
    steps = at_step(1, lambda: os.kill(os.getpid(), signal.SIGINT), monkeypatch)
    with pytest.raises(Interrupted):
        train_style(paintings[:1], output, QUICK)
    [path] = output.parent.glob(".*/checkpoint")
    whole = load_file(path)
    tensors = {name: x for name, x in whole.items() if ".figures." not in name}
    assert len(tensors) < len(whole)
    if not graded:
        tensors = {name: x for name, x in tensors.items() if not is_grading(name)}
        tensors |= {name: x[:, :-3].clone() for name, x in tensors.items() if ".vectors." in name}
    save_file(tensors, path, {"format_version": "1", "step": "2"})
    train_style(paintings[:1], output, QUICK)
    assert steps == [0, 1, 2, 3]


def test_some_of_the_start_can_be_mixed_back_in(paintings, output):
    def moved(share):
        settings = QUICK | {"start_share": share, "learning_rate": 0.02, "steps": 2}
        train_style(paintings[:1], output, settings, overwrite=True)
        first, ours = (find_style(x).network.weights for x in ("la-calanque", output))
        return gap(first["stem.weight"], ours["stem.weight"])

    assert moved(0.75) == pytest.approx(moved(0) / 4, rel=0.2)


def test_a_nan_stops_the_run_with_the_last_good_weights(paintings, output, monkeypatch):
    at_step(2, lambda: monkeypatch.setitem(Cin.weights, "palette", float("nan")), monkeypatch)
    with pytest.raises(StreamerError, match=r"diverged at step 2.*mine\.partial"):
        train_style(paintings[:1], output, QUICK)
    assert np.argmax(paint(output.with_stem("mine.partial")).mean((0, 1))) == 0


@pytest.mark.slow
def test_distillation_moves_towards_its_teacher(output):
    teacher = f"{Path(__file__).parent}/formats/style-2.safetensors#blue"  # it never changes

    def distance(steps):
        settings = QUICK | {"steps": steps, "learning_rate": 2e-3, "weights": {"imitation": 50}}
        train_style([], output, settings, teacher=teacher, overwrite=True)
        return gap(paint(output), paint(teacher))

    assert distance(70) < distance(1) * 0.8


@pytest.mark.parametrize(
    ("method", "settings", "architecture"),
    [
        ("adain", ["network.width=16"], "any-painter"),
        ("mgan", ["critic.layer=relu2_1", "critic.patch=4"], "painter"),
        ("mgan-paper", ["network.width=4", "crop=64"], "mgan"),
        ("cyclegan", ["critic.width=8", "network.width=16"], "painter"),
        ("cyclegan-paper", ["critic.width=8", "network = {width=4, blocks=2}"], "resnet"),
    ],
)
def test_each_method_learns_and_its_file_paints(
    paintings, output, method, settings, architecture, monkeypatch
):
    trainers = []
    monkeypatch.setattr(run, "CHECKPOINT_SECONDS", 1e9)
    monkeypatch.setattr(Trainer, "save", lambda self, _: trainers.append(self))
    settings = QUICK | {"method": method, "steps": 2} | parse_settings(settings)
    train_style(paintings[:1] if "mgan" in method else paintings, output, settings)
    style = find_style(output)
    assert (style.family, style.network.architecture) == (
        method.removesuffix("-paper"),
        architecture,
    )
    learning = [(n, w) for n, w in trainers[0].model.named_parameters() if w.requires_grad]
    assert [name for name, weight in learning if weight.grad is None] == []
    assert gap(paint(output), scene()) > 5


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("method=gatys2", "cyclegan"),
        ("brush=2", "no setting"),
        ("batch=two", "cannot be"),
        ("crop=100", "multiple of 8"),
        ("weights.beauty=1", "no loss"),
        ("network.depth=3", "not valid"),
        ("short side", "must be like"),
    ],
)
def test_a_bad_setting_is_named(paintings, output, settings, words):
    with pytest.raises(UsageError, match=words):
        train_style(paintings[:1], output, QUICK | parse_settings([settings]))
    assert list(output.parent.iterdir()) == [paintings[0].parent]


def seen_side(critic, channels, side):
    """How many pixels across one score depends on."""
    pixels = torch.randn(1, channels, side, side, requires_grad=True)
    scores = critic(pixels)
    scores[0, 0, scores.shape[2] // 2, scores.shape[3] // 2].backward()
    return int(pixels.grad.abs().sum((0, 1, 2)).count_nonzero())


def test_the_discriminators_judge_patches_of_their_stated_size():
    patchgan = PatchGan(8)
    patchgan.layers = torch.nn.Sequential(
        *(x for x in patchgan.layers if not isinstance(x, InstanceNorm))
    )
    assert seen_side(patchgan, 3, 160) == 70
    assert [
        seen_side(MarkovianDiscriminator(torch.ones(1, 4, 1, 1), n), 4, 30) for n in (3, 8)
    ] == [3, 8]


def test_the_replay_buffer_shows_old_fakes_half_the_time_and_each_once():
    buffer, random = ReplayBuffer(50), np.random.default_rng(0)
    shown = buffer.exchange(torch.arange(1050.0)[:, None], random).flatten()[50:]
    assert (shown < torch.arange(50, 1050)).float().mean() == pytest.approx(0.5, abs=0.05)
    assert len(shown.unique()) == 1000


def test_the_lattice_loss_sees_a_faint_checkerboard_and_not_stripes():
    torch.manual_seed(0)
    noise, place = torch.rand(8, 3, 128, 128), torch.arange(128.0)
    cell = torch.rand(8, 8).repeat(16, 16)
    clean = lattice_loss(noise)
    assert lattice_loss(noise + cell / 8) > 5 * clean
    assert lattice_loss(noise + (place / 1.6).sin()[:, None]) < 1.5 * clean


@pytest.mark.parametrize("method", ["spade", "clothes", "garment-vae"])
def test_a_method_that_needs_labels_names_its_command(paintings, output, method):
    with pytest.raises(UsageError, match="run streamer learn"):
        train_style(paintings, output, {"method": method})


class HostTraffic(TorchDispatchMode):
    """Notes each tensor that is made from the host's numbers, or read back."""

    def __init__(self):
        super().__init__()
        self.seen = set()

    def __torch_dispatch__(self, operator, types, arguments=(), options=None):
        self.seen |= {operator.__name__.partition(".")[0]} & {
            "lift_fresh",
            "_local_scalar_dense",
            "nonzero",
        }
        return operator(*arguments, **options or {})


@pytest.mark.parametrize(
    ("method", "start"), [("cin", "udnie"), ("mgan", "wheat-field"), ("adain", "la-calanque")]
)
def test_a_replayed_lesson_never_waits_for_the_host(method, start):
    """A CUDA graph can hold neither an upload nor a download."""
    recipe = make_recipe({"method": method, "crop": 104, "batch": 2, "groups": 2}, {start: {}})
    pictures = {start: scene(0, 256, 256)}
    materials = Materials(
        recipe, pictures, torch.device("cpu"), pictures, [*pictures.values()], [find_style(start)]
    )
    lesson = partial(make_method(materials).lesson, recipe.styles[0], np.random.default_rng(0))
    lesson()  # the first is not replayed
    with HostTraffic() as traffic:
        lesson()
    assert traffic.seen == set()
