"""Black bars stay black, and a dark scene is no bar."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from media import gap, read_rgb, save, scene

import streamer
from calibration.methods.conversion import without_grading
from engines.step.bars import BarFinder, Bars
from engines.styles.file import write_styles


def boxed(rows=0, columns=0, level=1.0):
    """320×180, with bars so deep."""
    picture = (scene(0, 320 - 2 * columns, 180 - 2 * rows) * 0.8 + 40) * level
    return np.pad(picture.astype(np.uint8), [(rows, rows), (columns, columns), (0, 0)])


@given(st.sampled_from([0, *range(4, 40)]), st.sampled_from([0, *range(10, 110)]))
def test_bars_of_any_depth_are_found(rows, columns):
    assert BarFinder(0)([boxed(rows, columns)]) == (rows, rows, columns, columns)


def test_a_dark_scene_is_no_bar():
    down, across = np.ogrid[-1:1:180j, -1:1:320j]
    night_sky = boxed()
    night_sky[:70] = 0
    title = cv2.putText(np.zeros_like(night_sky), "THE END", (90, 100), 0, 1, (255,) * 3, 2)
    lights = 0.02, (1.5 - 2 * np.hypot(down, across)).clip(0, 1), (1 - 1.5 * abs(down)).clip(0)
    scenes = [(boxed() * np.atleast_3d(light)).astype(np.uint8) for light in lights]
    assert [BarFinder(0)([x]) for x in (*scenes, night_sky, title)] == [Bars()] * 5


def test_bars_last_through_a_fade_and_subtitles_and_go_with_the_picture():
    subtitled = cv2.putText(boxed(24), "Some words", (90, 174), 0, 0.6, (255,) * 3)
    find, frames = BarFinder(0), [subtitled, boxed(24, level=0.01), subtitled, boxed()]
    assert [find([frame])[:2] for frame in frames] == [(24, 24)] * 3 + [(0, 0)]


@pytest.mark.parametrize(("rows", "columns"), [(23, 0), (0, 96)])
def test_bars_stay_black_and_do_not_tint_the_picture(tmp_path, monkeypatch, style, rows, columns):
    """A graded network hardly heeds bars, so this one is not graded."""
    write_styles(plain := tmp_path / "plain.safetensors", [without_grading(style)])
    save(tmp_path / "1.png", source := boxed(rows, columns))
    inside = np.s_[rows : 180 - rows, columns : 320 - columns]
    alone = streamer.Stylizer(plain, engine="torch", brush=2)(source[inside])
    video, unpainted = (
        read_rgb(
            streamer.stylize(
                tmp_path / "%d.png", tmp_path / f"{n}.mp4", plain, crf=0, brush=2, strength=n
            ).output
        )[0]
        for n in (1, 0)
    )
    array, bars = streamer.Stylizer(plain, engine="torch", brush=2)(source), source.max(2) == 0
    monkeypatch.setattr(BarFinder, "__call__", lambda *_: Bars())
    unfound = streamer.Stylizer(plain, engine="torch", brush=2)(source)

    def tint(painted):
        return gap(painted[inside].mean((0, 1)), alone.mean((0, 1)))

    for painted, before in (video, unpainted), (array, source):
        assert np.array_equal(painted[bars], before[bars])
        assert tint(painted) < tint(unfound) / 2
        assert gap(painted[inside], source[inside]) > 20


@pytest.mark.parametrize("bars", [(30, 0), (0, 140)])
def test_what_appears_in_a_bar_is_painted(bars):
    stylizer, source = streamer.Stylizer(engine="torch", brush=2), boxed(*bars)
    source[156:174, 100:130] = 200, 40, 160
    painted = stylizer(source)
    assert gap(painted[156:174, 100:130], source[156:174, 100:130]) > 20
    assert not painted[150:, :100].any()
