"""Naming, blending and switching styles; the brush and the quality."""

import logging
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from media import gap, scene

from engines.layout import Layout, nearest_brush
from engines.step.ports import OTHER_STYLE
from engines.styles.catalogue import family_of, find_style
from engines.styles.file import read_styles, write_styles
from streamer import Stylizer, UsageError

OTHER_NETWORK = Path(__file__).parent / "formats" / "style-1.safetensors"
UDNIE, MOSAIC = find_style("udnie"), find_style("mosaic")


@pytest.mark.parametrize(
    "text",
    [
        "udnie:0.7,mosaic:0.3",
        " Udnie : .7, Mosaic: .3, ",
        "udnie:70%,mosaic:0.3",
        "mosaic:3,udnie:7",
        "udnie:7,mosaic:3,ink-wash:0",
    ],
)
def test_a_blend_as_people_type_it(text):
    np.testing.assert_allclose(
        find_style(text).vector, 0.7 * UDNIE.vector + 0.3 * MOSAIC.vector, atol=1e-5
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("udnie:0.7,mosaik:0.3", "unknown style 'mosaik'"),
        ("udnie:0.7,mosaic", "every style"),
        ("udnie:0,7,mosaic:0,3", "decimal point"),
        ("udnie:0.5", "strength"),
        ("udnie:-1,mosaic:2", "negative"),
        ("udnie:0,mosaic:0", "all be 0"),
        (f"udnie,{OTHER_NETWORK}", "networks differ"),
        ("", "unknown style"),
        ("~nobody-at-all/" + "x" * 5000, "unknown style"),
    ],
    ids=range(9),
)
def test_a_bad_blend_names_the_cause(text, cause):
    with pytest.raises(UsageError, match=cause):
        find_style(text)


@given(st.lists(st.sampled_from(["udnie", "mosaic", *":,#%.-019e ", "\0", "9" * 400])).map("".join))
def test_any_text_gives_a_sound_style_or_a_usage_error(text):
    try:
        vector = find_style(text).vector
    except UsageError:
        return
    assert np.isfinite(vector).all()


def test_files_of_one_or_several_styles_under_awkward_names(tmp_path):
    write_styles(one := tmp_path / "mine, v2 #1:3", [UDNIE])
    write_styles(both := tmp_path / "both.safetensors", [UDNIE, MOSAIC])
    assert [style.credit for style in read_styles(both)] == [UDNIE.credit, MOSAIC.credit]
    assert np.array_equal(find_style(one).vector, UDNIE.vector)
    assert np.array_equal(find_style(f"{both}#Mosaic").vector, MOSAIC.vector)
    assert find_style(f"{both}#mosaic:1,udnie:1").network.digest == UDNIE.network.digest
    with pytest.raises(UsageError, match="it has udnie, mosaic"):
        find_style(both)


def test_a_blend_of_styles_calibrated_apart_covers_both(tmp_path):
    for name, bounds in ("a", [[-1, 0], [1, 5]]), ("b", [[0, -2], [3, 1]]):
        network = replace(UDNIE.network, int8_ranges={"head": np.tile(bounds, 16).tolist()})
        write_styles(tmp_path / name, [replace(UDNIE, network=network)])
    blended = find_style(f"{tmp_path / 'a'},{tmp_path / 'b'}")
    assert blended.network.int8_ranges == {"head": [[-1, -2] * 16, [3, 5] * 16]}


def test_a_blend_paints_between_its_styles():
    one, mixed, other = (Stylizer(name)(scene()) for name in ("udnie", "udnie,mosaic", "mosaic"))
    assert min(gap(one, mixed), gap(mixed, other)) > 5
    assert max(gap(one, mixed), gap(mixed, other)) < gap(one, other)


def test_twelve_styles_switch_between_frames_and_are_unlike_each_other(caplog):
    stylizer, painted = Stylizer(), {}
    stylizer(scene())
    caplog.set_level(logging.INFO)
    for name in reversed([style.name for style in family_of("udnie")]):
        stylizer.change(name)
        painted[name] = stylizer(scene())
    assert "compiling" not in caplog.text
    assert len(painted) == 12
    assert min(gap(*pair) for pair in combinations(painted.values(), 2)) > 15
    assert gap(painted["udnie"], Stylizer("udnie")(scene())) < 1  # nothing of the style before
    for one, other in combinations((style.vector for style in family_of("udnie")), 2):
        assert np.linalg.norm(one - other) > 3 * OTHER_STYLE * np.linalg.norm(one)


def test_changing_controls_and_networks():
    stylizer = Stylizer(engine="torch")
    stylizer(scene())
    stylizer.change(strength=0)
    assert np.array_equal(stylizer(scene()), scene())
    with pytest.raises(UsageError):
        stylizer.change("udnie", strength=2)
    stylizer.change(OTHER_NETWORK, strength=1)
    assert np.array_equal(stylizer(scene()), Stylizer(OTHER_NETWORK, engine="torch")(scene()))


def fineness(rgb):
    """The share of the marks' energy that is in the finest of them."""
    grey = rgb.mean(2)
    fine, all_marks = (np.var(grey - cv2.GaussianBlur(grey, (0, 0), blur)) for blur in (1, 8))
    return fine / all_marks


def test_a_larger_brush_is_bolder_and_best_quality_adds_finer_marks_to_the_same_picture():
    frame = scene(0, 1280, 720)
    fine, usual, bold = (Stylizer(brush=b, engine="torch")(frame) for b in (0.7, 1, 2))
    best = Stylizer(quality="best", engine="torch")(frame)
    assert fineness(fine) > 1.3 * fineness(usual) > 1.3**2 * fineness(bold)
    assert fineness(best) > 1.3 * fineness(usual)
    assert gap(*(cv2.GaussianBlur(rgb, (0, 0), 4) for rgb in (best, usual))) < 2


@given(brush=st.floats(0.5, 2), width=st.integers(1, 8192), height=st.integers(1, 8192))
def test_any_brush_gives_a_size_that_the_generator_can_paint(brush, width, height):
    layout = Layout(width, height, "rgb", nearest_brush(brush), "best")
    assert layout.brush == pytest.approx(brush, rel=0.1)
    assert all(side % 8 == 0 for side in (*layout.working_size, *layout.stylized_size))


@pytest.mark.parametrize("bad", [{"brush": 0}, {"brush": float("nan")}, {"quality": "good"}])
def test_a_bad_brush_or_quality_is_refused(bad):
    with pytest.raises(UsageError, match=next(iter(bad))):
        Stylizer(**bad)
