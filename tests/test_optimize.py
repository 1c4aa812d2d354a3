"""`streamer optimize`, at a tiny size. Random features stand in for VGG."""

import json
from itertools import pairwise

import numpy as np
import pytest
import torch
from media import call_streamer, gap, read_rgb, read_sound, read_times, save, scene, write_clip
from PIL import Image

from calibration.losses.perceptual import feature_loss, laplacian
from calibration.optimisation import style_losses
from calibration.optimisation.canvas import Canvas, Source
from calibration.optimisation.plan import Plan
from calibration.pretrained.vgg import Vgg, random_vgg_weights
from streamer import StreamerError

pytestmark = pytest.mark.usefixtures("no_downloads")

SMALL = scene(0, 64, 48)
RED, BLUE = (scene(0, 64, 64)[::-1] // 3 + np.uint8(c) for c in ((170, 0, 0), (0, 0, 170)))
VGG = Vgg(random_vgg_weights(widths=(16,) * 5), torch.device("cpu")).float()


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    half = np.tile(np.arange(64) < 32, (48, 1)) * 255
    for name, pixels in {
        "in": SMALL,
        "red": RED,
        "blue": BLUE,
        "left": half,
        "right": 255 - half,
    }.items():
        save(tmp_path / f"{name}.png", pixels)


def optimize(text):
    call_streamer("optimize", "--steps", 3, *text.split(), "-o", "out.png", "-y")
    return np.asarray(Image.open("out.png"))


def optimised(**plan):
    canvas = Canvas(Plan(scales=1, steps=25, **plan), VGG, [Source(RED)])
    assert list(canvas.paint(SMALL))[-1] == 1
    return canvas.result


def tensor(picture):
    return torch.tensor(picture).permute(2, 0, 1)[None] / 255


@pytest.mark.parametrize(
    ("method", "optimiser"),
    [*((name, None) for name in style_losses.STYLE_LOSSES), ("gatys", "adam")],
)
def test_each_loss_brings_the_picture_towards_the_painting(method, optimiser):
    theirs, before, after = (
        VGG(tensor(x), "relu3_1")["relu3_1"]
        for x in (RED, SMALL, optimised(method=method, optimiser=optimiser))
    )
    assert style_losses.Gram(theirs, before)(after) < (0.9 if method == "cnnmrf" else 0.7)


def discrepancy(kernel, x, y):
    return float(kernel(x, x).mean() + kernel(y, y).mean() - 2 * kernel(x, y).mean())


@pytest.mark.parametrize(
    "kind", [style_losses.LinearMmd, style_losses.PolynomialMmd, style_losses.GaussianMmd]
)
def test_the_mmd_losses_are_their_kernels_discrepancies(kind):
    painting, picture = torch.rand(1, 8, 12, 12), torch.rand(1, 8, 10, 10) * 2
    loss, (x, y) = kind(painting, picture), (t[0].flatten(1).T for t in (painting, picture))
    distance = float((loss.summary(x) - loss.summary(y)).square().sum())
    if kind is style_losses.GaussianMmd:
        exact = discrepancy(lambda a, b: (-torch.cdist(a, b).square() / loss.width).exp(), x, y)
        assert distance / style_losses.WAVES == pytest.approx(exact, rel=0.1)
    else:
        polynomial = kind is style_losses.PolynomialMmd
        exact = discrepancy(
            lambda a, b: (a @ b.T + loss.offset) ** 2 if polynomial else a @ b.T, x, y
        )
        assert distance == pytest.approx(exact, rel=1e-3)


def test_the_laplacian_loss_keeps_edges():
    kept, free = (
        feature_loss(laplacian(tensor(optimised(method=method))), laplacian(tensor(SMALL)))
        for method in ("laplacian", "gatys")
    )
    assert kept < free / 2


def test_coarse_scales_take_more_steps_and_stop_while_there_is_a_picture():
    assert Plan(steps=10).stages(300, 400) == [((75, 100), 40), ((150, 200), 20), ((300, 400), 10)]
    assert Plan(steps=10, scales=9).stages(40, 400) == [((40, 400), 10)]


def test_the_report_names_the_vgg_and_the_preview_ends_as_the_result(files, capsys):
    result = optimize("in.png red.png --preview now.png --json --size 160x160")
    report = json.loads(capsys.readouterr().out)
    assert (report["vgg"], report["optimizer"], result.shape) == ("VGG16", "lbfgs", (120, 160, 3))
    assert np.array_equal(Image.open("now.png"), result)


def test_each_painting_goes_where_its_mask_is_and_the_rest_is_untouched(files):
    both = optimize("in.png red.png blue.png --mask left.png --mask right.png")
    assert [half.mean((0, 1)).argmax() for half in np.split(both, 2, 1)] == [0, 2]
    one = optimize("in.png blue.png --mask left.png")
    assert np.array_equal(one[:, 32:], SMALL[:, 32:])
    assert gap(one[:, :32], SMALL[:, :32]) > 20


def test_shares_and_textures(files):
    assert optimize("in.png red.png blue.png --share 1 --share 4").mean((0, 1)).argmax() == 2
    one, other = (optimize(f"red.png --texture --size 48x32 --seed {n}") for n in (1, 2))
    assert (one.shape, one.mean((0, 1)).argmax()) == ((32, 48, 3), 0)
    assert gap(one, other) > 5


def test_ctrl_c_keeps_the_picture_so_far(files, monkeypatch, capsys, tmp_path):
    paint = Canvas.paint

    def interrupted(self, picture):
        yield next(paint(self, picture))
        raise KeyboardInterrupt

    monkeypatch.setattr(Canvas, "paint", interrupted)
    with pytest.raises(SystemExit, match="130"):
        call_streamer("optimize", "in.png", "blue.png", "-o", "out.png")
    assert "out.partial.png" in capsys.readouterr().err
    assert np.asarray(Image.open("out.partial.png")).mean((0, 1)).argmax() == 2
    assert not (tmp_path / "out.png").exists()


def test_a_clip_keeps_its_frames_and_sound(files, tmp_path):
    clip = write_clip(tmp_path / "in.mp4", range(0, 120, 40), sound="aac")
    call_streamer("optimize", clip, "blue.png", "-o", "out.mp4", "--size", "64x64", "--steps", 2)
    assert (read_times("out.mp4"), read_sound("out.mp4")) == (read_times(clip), read_sound(clip))
    assert [frame.mean((0, 1)).argmax() for frame in read_rgb("out.mp4")] == [2] * 3


def test_a_frame_starts_from_the_last_one_moved():
    def change(method):
        canvas, results = Canvas(Plan(scales=1, steps=20), VGG, [Source(RED)]), []
        for shift in (0, 3, 6):
            list(getattr(canvas, method)(scene(shift, 96, 64)))
            results.append(np.roll(canvas.result, shift, 1)[:, 12:-12])
        return np.mean([gap(*pair) for pair in pairwise(results)])

    assert change("paint_next") < 0.6 * change("paint")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("in.png", "then a painting"),
        ("in.png gone.png", "cannot read gone.png"),
        ("in.png red.png --method dream", "cnnmrf"),
        ("in.png red.png --method mdan --optimizer L-BFGS", "needs adam"),
        ("in.png red.png blue.png --mask left.png", "once for each"),
        ("in.png red.png --size 8k", "at most"),
        ("in.png red.png --style-weight nan", "0 or more"),
        ("in.png red.png --preview red.png", "is the input"),
    ],
)
def test_a_bad_request_is_named(files, text, words):
    with pytest.raises(StreamerError, match=words):
        optimize(text)
