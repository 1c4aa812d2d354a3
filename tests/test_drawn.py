"""The drawn looks."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from media import gap, scene

from engines.compile.check import check_stream
from engines.compile.selection import Wanted, start_stream
from engines.resample import Resampler
from engines.styles.catalogue import DRAWN_LOOKS, find_style
from engines.styles.file import write_styles
from engines.temporal.screens import Screen, advected, at_rest
from streamer import Stylizer
from streamer.settings import engine_config

COLOURED = "cartoon", "comic", "watercolour", "pastel"


def drawer(name, **options):
    return Stylizer(name, engine="torch", brush=2, **options)


def luma(rgb):
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype("f")


@pytest.mark.parametrize("name", DRAWN_LOOKS)
def test_the_scene_reads_and_is_changed_and_black_stays_black(name):
    drawn = drawer(name)(scene())
    small = [cv2.resize(luma(x), (40, 22), interpolation=cv2.INTER_AREA) for x in (drawn, scene())]
    assert np.corrcoef(np.reshape(small, (2, -1)))[0, 1] > 0.8
    assert gap(drawn, scene()) > 10
    assert drawer(name)(0 * scene()).max() == 0
    assert gap(drawer(name, strength=0)(scene()), scene()) == 0


@pytest.mark.parametrize("name", DRAWN_LOOKS)
def test_a_medium_with_colour_keeps_the_scenes(name):
    flag = np.repeat(np.uint8([[(200, 50, 50), (50, 170, 50), (50, 50, 200)]]), 100, 1)
    stripes = drawer(name)(np.repeat(flag, 168, 0)).reshape(168, 3, 100, 3).mean((0, 2))
    if name in COLOURED:
        assert stripes.argmax(1).tolist() == [0, 1, 2]
    assert (np.ptp(stripes, axis=1) > 60).tolist() == [name in COLOURED] * 3


def test_an_outline_is_as_crisp_as_the_output_allows():
    """Enlarging a finished small picture would spread each edge over six pixels."""
    disc = cv2.circle(np.full((1080, 1920, 3), 230, "B"), (960, 540), 300, (200, 120, 60), -1)
    large = luma(drawer("cartoon")(disc))[540]
    enlarged = luma(cv2.resize(drawer("cartoon")(cv2.resize(disc, (320, 180))), (1920, 1080)))[540]
    assert large.min() < 60
    assert np.abs(np.diff(large)).max() > 2 * np.abs(np.diff(enlarged)).max()


@pytest.mark.parametrize("name", ["comic", "pencil", "engraving", "pastel"])
def test_the_marks_move_with_the_picture(name):
    soft = cv2.GaussianBlur(scene(), (0, 0), 1)

    def change(**options):
        *_, before, after = map(
            drawer(name, **options), (np.roll(soft, 2 * n, 1) for n in range(5))
        )
        return gap(after[20:-20, 42:-38], before[20:-20, 40:-40])

    assert change() < 0.5 * change(smoothing=0)


@given(st.floats(2.7, 9), st.floats(0, 180), st.integers(-6, 6), st.integers(-6, 6))
def test_a_screen_follows_any_shift(period, degrees, right, down):
    screen, size = Screen(period, degrees), (48, 64)
    first = at_rest(torch.zeros(1, 1, 12, 16))
    flow = torch.tensor([-2 * right / 64, -2 * down / 48]).view(1, 2, 1, 1).expand(1, 2, 24, 32)
    moved = advected(first, screen, flow, torch.zeros(1))
    before, after = (screen.wave(x, size, Resampler())[0, 0] for x in (first, moved))
    assert torch.allclose(
        after[8:-8, 8:-8], before.roll((down, right), (0, 1))[8:-8, 8:-8], atol=0.01
    )


@pytest.mark.parametrize("name", ["comic", "watercolour"])
def test_it_is_exported_faithfully_with_no_lower_precision_to_refuse(name, tmp_path, caplog):
    write_styles(file := tmp_path / "look.safetensors", [find_style(name)])  # as live compiles it
    config = engine_config({"engine": "openvino", "brush": 2})
    engine, stream = start_stream(Wanted((find_style(file),), (320, 180, "yuv420"), config))
    assert (engine.precision, caplog.text) == ("fp32", "")
    assert check_stream(stream, engine.spec) > 45
    assert replace(engine.layout, drawn=False).has_inbetweens > engine.layout.has_inbetweens


def test_a_drawn_person_can_stand_in_a_painted_room():
    both = drawer("pencil", background_style="starry-night")
    *_, last = map(both, [scene(0, 320, 320)] * 3)
    face, corner = last[50:70, 130:150].mean((0, 1)), last[:40, -40:].mean((0, 1))
    assert np.ptp(face) < 15 < np.ptp(corner)
