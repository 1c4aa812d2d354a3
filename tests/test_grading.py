"""What grading promises of every shipped network: faces, ground, night, captions and figures."""

import copy
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from media import gap, save, scene

from calibration.data.scenes import Scenes
from calibration.methods.conversion import converted, without_grading, without_outlines
from calibration.methods.method import Materials
from calibration.ranges import KEYER, calibrated
from calibration.recipe import make_recipe
from calibration.training.own_style import fingerprint_parts
from calibration.training.trainer import Trainer
from engines.errors import UsageError
from engines.networks import load_network
from engines.styles.catalogue import find_style
from engines.styles.file import read_styles, write_styles
from streamer import Stylizer

FAMILIES = ["starry-night", "la-calanque", "wheat-field", "monet"]
CHEEKS = np.s_[104:126, 140:182]  # in `sitter`


def sitter(ground=None, light=1.0):
    """The probe's astronaut, whom no network was trained on."""
    frame = scene(0, 320, 180) if ground is None else np.full((180, 320, 3), ground, np.uint8)
    frame[30:150, 110:210] = scene(0, 400, 400)[5:125, 125:225] * light
    return frame


def paint(style, frame):
    return Stylizer(style, engine="torch", brush=2)(frame)


def lab(rgb):
    return cv2.cvtColor(np.float32(rgb) / 255, cv2.COLOR_RGB2LAB).mean((0, 1))


@pytest.mark.parametrize("style", FAMILIES)
@pytest.mark.parametrize("light", [0.45, 1.0])
def test_a_face_keeps_its_lightness_and_a_warm_hue_on_any_ground(style, light):
    for ground in 255, 0, (0, 200, 40):
        source = sitter(ground, light)
        lightness, red, yellow = lab(paint(style, source)[CHEEKS])
        assert abs(lightness - lab(source[CHEEKS])[0]) < 12
        assert red > 2 < yellow


def test_a_green_painting_does_not_make_a_green_face_and_a_grey_one_stays_grey(tmp_path):
    grey = np.dstack([scene()[..., 1]] * 3)
    green = paint(save(tmp_path / "green.png", grey // 3 + (10, 130, 30)), sitter(128))
    assert lab(green[:, :80])[1] < -15 < 0 < lab(green[CHEEKS])[1]
    assert np.abs(lab(paint(save(tmp_path / "grey.png", grey), sitter(128))[CHEEKS])[1:]).max() < 3


@pytest.mark.parametrize("style", ["starry-night", "udnie", "la-calanque"])
def test_a_thing_is_not_turned_black_by_a_white_ground_nor_white_by_a_black_one(style):
    def lightness(ground):
        frame = np.full((180, 320, 3), ground, np.uint8)
        frame[40:140, 100:220] = scene(0, 320, 320)[200:300, 60:180, ::-1]  # nobody's skin
        return lab(paint(style, frame)[50:130, 110:210])[0]

    assert abs(lightness(255) - lightness(0)) < 15


@pytest.mark.parametrize("style", [*FAMILIES, "ink-wash"])
def test_a_night_stays_dark_and_its_subtitle_shows(style):
    night = scene(0, 640, 360)[::-1] // 4
    text = cv2.putText(0 * night, "Where did we park?", (170, 320), 0, 0.9, (255,) * 3, 2)
    painted = paint(style, np.maximum(night, text))
    assert lab(painted[:280])[0] < 40
    line = np.s_[302:320, 180:380]
    assert gap(painted[line], np.maximum(night, text)[line]) < 20


@pytest.mark.parametrize("outlined", [False, True])
def test_the_keyer_keeps_its_own_int8_ranges_whatever_a_style_is_calibrated_on(
    style, monkeypatch, outlined
):
    style = style if outlined else without_outlines(style)
    monkeypatch.setattr("calibration.ranges.CROPS", 4)
    monkeypatch.setattr("calibration.ranges.SIDE", 64)
    wall = Scenes({"wall": np.full((64, 64, 3), 90, "B")}, (), torch.device("cpu"))
    before, after = (x.network.int8_ranges for x in (style, *calibrated([style], wall)))
    assert before.keys() == after.keys()
    unchanged = {layer for layer in before if before[layer] == after[layer]}
    assert unchanged == {layer for layer in before if "keyer" in layer} != set()


def pavement():
    """A pale animal on pale ground, under a busy strip. Returns it, and the animal's matte."""
    frame, matte = np.full((360, 640, 3), (222, 221, 212), "B"), np.zeros((360, 640), "B")
    frame[:110] = scene(0, 640, 360)[250:]
    cv2.ellipse(matte, (320, 230), (38, 17), 0, 0, 360, 1, -1)
    cv2.circle(matte, (358, 210), 13, 1, -1)
    for x in 292, 304, 334, 346:
        cv2.line(matte, (x, 235), (x, 270), 1, 6)
    fur = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 50, matte.shape), (0, 0), 2)
    frame[matte > 0] = (fur[..., None] + (205, 198, 180))[matte > 0]
    return frame, matte


@pytest.mark.parametrize("style", [*FAMILIES, "great-wave"])
def test_a_pale_animal_on_pale_ground_gets_an_outline_and_bare_ground_does_not(style, tmp_path):
    write_styles(plain := tmp_path / "plain.safetensors", [without_outlines(find_style(style))])
    before, after = (Stylizer(x, engine="torch")(pavement()[0]) for x in (plain, style))

    matte = pavement()[1]
    inner, outer = (way(matte, np.ones((5, 5))) - matte != 0 for way in (cv2.erode, cv2.dilate))
    was, now = (x[outer].mean() - x[inner].mean() for x in (before, after))
    assert now > max(was + 15, 25)
    assert gap(before[150:, :200], after[150:, :200]) < 1


def test_an_outlined_keyer_learns_figures_and_keeps_the_rest():
    photos = {str(n): scene(n, 320, 320) for n in range(2)}
    table = {"method": "keyer", "crop": 96, "network": {"outlined": True}}
    materials = Materials(make_recipe(table, {"keyer": {}}), photos, torch.device("cpu"))
    with pytest.raises(UsageError, match="--start"):
        Trainer(materials)
    trainer = Trainer(replace(materials, start=[without_outlines(*read_styles(KEYER))]))
    before = copy.deepcopy(trainer.method.student.network.state_dict())
    assert trainer.advance()[0].keys() == {"figure"}
    after = trainer.method.student.network.state_dict()
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    assert changed == {name for name in before if name.startswith("figures.")} != set()


def test_outlines_need_grading_and_are_no_part_of_a_checkpoints_fingerprint(style):
    plain, recipe = without_grading(style), make_recipe({}, {"a": {}})
    with pytest.raises(UsageError, match="only a graded"):
        converted(load_network(plain), torch.tensor(plain.vector), {"outlined": True}, None)
    now, before, other = (
        fingerprint_parts(Materials(recipe, {}, torch.device("cpu"), start=[start]))
        for start in (style, without_outlines(style), plain)
    )
    assert now == before != other
