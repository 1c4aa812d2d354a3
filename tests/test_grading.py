"""What grading promises of every shipped network: faces, plain ground, the night and captions."""

import cv2
import numpy as np
import pytest
import torch
from media import gap, save, scene

from calibration.data.scenes import Scenes
from calibration.ranges import calibrated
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


def test_the_keyer_keeps_its_own_int8_ranges_whatever_a_style_is_calibrated_on(style, monkeypatch):
    monkeypatch.setattr("calibration.ranges.CROPS", 4)
    monkeypatch.setattr("calibration.ranges.SIDE", 64)
    wall = Scenes({"wall": np.full((64, 64, 3), 90, "B")}, (), torch.device("cpu"))
    before, after = (x.network.int8_ranges for x in (style, *calibrated([style], wall)))
    unchanged = {layer for layer in before if before[layer] == after[layer]}
    assert unchanged == {layer for layer in before if "keyer" in layer} != set()
