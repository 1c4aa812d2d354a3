"""The figures for look and steadiness, and the default style held to them.

These download DINOv2-small.
"""

import json
from contextlib import suppress

import cv2
import numpy as np
import pytest
import torch
from media import call_streamer, need, save, scene

from calibration.metrics import look
from calibration.metrics.known_motion import Scene
from calibration.pretrained.dino import Dino, read_dino_weights
from calibration.pretrained.vgg import Vgg, random_vgg_weights
from streamer import StreamerError, Stylizer
from streamer.media.reading.samples import DEMO_CLIP, sample_frames

SMALL = 320, 180


@pytest.fixture(scope="module")
def dino():
    with suppress(StreamerError):
        return Dino(read_dino_weights(), torch.device("cpu"))
    return need(None, "DINOv2-small, from Hugging Face,")


@pytest.fixture(scope="module")
def sources():
    """No built-in style was trained on either."""
    return scene(0, 480, 480), sample_frames(DEMO_CLIP, 2, 360)[1]


def tinted(source):
    return cv2.applyColorMap(cv2.cvtColor(source, cv2.COLOR_RGB2GRAY), cv2.COLORMAP_CIVIDIS)


def own_marks(result, source):
    """The share of the result's fine detail that the source's does not explain."""
    details = [look.fine_detail(x).ravel() for x in (result, source)]
    return 1 - np.corrcoef(details)[0, 1] ** 2


def test_the_default_style_is_more_than_a_tint_and_keeps_its_subject(sources, dino):
    for source in sources:
        painted = Stylizer(engine="torch")(source)
        assert own_marks(tinted(source), source) < 0.5 < own_marks(painted, source)
        assert (
            look.subject(np.roll(painted[::-1], 240, 1), source, dino)
            < 0.5
            < look.subject(painted, source, dino)
        )
        assert look.grid(painted) < 1.7


def test_the_default_style_holds_still(sources):
    call = Scene("call", SMALL)
    frames = list(call.frames(*sources[::-1]))
    smoothed, alone = (
        call.steadiness(list(map(Stylizer(brush=2, **options), frames)))
        for options in ({}, {"smoothing": 0})
    )
    assert smoothed["flicker"] < 5 < alone["flicker"]
    assert 0.8 < smoothed["sharpness"] < 1.2


@pytest.mark.parametrize("kind", ["call", "pan", "cross"])
def test_motion_is_no_flicker_but_noise_is(kind):
    moving, soft = Scene(kind, SMALL), cv2.GaussianBlur(scene() // 2 + 64, (0, 0), 1.5)
    figures = moving.steadiness(list(moving.frames(soft, 255 - soft)))
    # Two frames' sensor noise, of two levels each.
    assert [figures["flicker"], figures["drift"]] == pytest.approx([2 * 2**0.5] * 2, rel=0.1)


def test_a_checkerboard_and_a_negative_are_seen():
    checked = scene() // 2 + 20 * (np.indices((180, 320)).sum(0) // 4 % 2).astype("B")[..., None]
    assert look.grid(scene()) < 1.7 < look.grid(checked)
    assert look.tone(255 - scene(), scene()) == pytest.approx(-1, abs=0.01)


def test_the_gaps_run_from_the_source_to_the_style_image(monkeypatch):
    monkeypatch.setattr(look, "STYLE_SIDES", (64, look.JUDGED_SIDE))
    vgg = Vgg(random_vgg_weights(widths=(16,) * 4), torch.device("cpu"))
    gaps = look.StyleGaps(art := tinted(scene(50)), vgg)
    assert gaps(scene(), scene()) == pytest.approx({"style_gap": 1, "palette": 1}, abs=0.01)
    assert gaps(art, scene()) == pytest.approx({"style_gap": 0, "palette": 0}, abs=0.01)


@pytest.mark.usefixtures("dino")
def test_a_clip_has_all_the_look_of_itself(clip, capsys):
    call_streamer("evaluate", clip, "--source", clip, "--look", "--json")
    figures = json.loads(capsys.readouterr().out)
    assert [figures["subject"], figures["tone"]] == pytest.approx([1, 1], abs=0.01)


def test_a_scene_is_made_and_measured_by_the_commands(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("calibration.metrics.known_motion.MEASURED_FRAMES", [9])
    for module in "calibration.metrics.known_motion", "streamer.offline.scenes":
        monkeypatch.setattr(f"{module}.FRAMES", 10)
    wall = save(tmp_path / "wall.png", np.full((9, 16, 3), 120))
    call_streamer("scene", "pan", wall, wall, tmp_path / "pan.mkv")
    call_streamer("evaluate", tmp_path / "pan.mkv", "--scene", "pan", "--json")
    assert json.loads(capsys.readouterr().out)["flicker"] == pytest.approx(2 * 2**0.5, rel=0.1)
