"""Painting only the person, the background or a mask."""

import av
import numpy as np
import pytest
from media import gap, read_frames, read_rgb, scene
from PIL import Image

import streamer
from engines.layout import Layout
from engines.networks.painter import Painter
from streamer import Stylizer

PORTRAIT = scene(0, 256, 256)
PERSON, BACKGROUND = np.s_[130:200, 70:130], np.s_[10:90, 190:250]


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    """A mask that shows the source rules a proxy out, so what it is compared with has none too."""
    monkeypatch.setattr(Layout, "proxy", property(lambda layout: layout))


def paint(style="starry-night", **options):
    return Stylizer(style, engine="torch", brush=2, **options)(PORTRAIT)


def test_the_person_and_the_background_are_painted_apart():
    whole, person, background = paint(), paint(only="Person"), paint(only="background")
    assert np.array_equal(person[BACKGROUND], PORTRAIT[BACKGROUND])
    assert np.array_equal(person[PERSON], whole[PERSON])
    assert np.abs(person.astype(int) + background - whole - PORTRAIT).max() <= 1


def test_each_can_have_its_own_style():
    both = paint(background_style="monet")
    assert np.array_equal(both[PERSON], paint()[PERSON])
    assert np.array_equal(both[BACKGROUND], paint("monet")[BACKGROUND])


@pytest.mark.parametrize(("ours", "theirs"), [("udnie", "starry-night"), ("la-calanque", "red")])
def test_two_styles_of_one_network_take_one_pass(ours, theirs, tmp_path, monkeypatch):
    if theirs == "red":
        Image.fromarray(scene() // 3 + np.uint8([160, 0, 0])).save(theirs := tmp_path / "red.png")
    inside, outside, passes, real = paint(ours), paint(theirs), [], Painter.paint
    monkeypatch.setattr(Painter, "paint", lambda *given: passes.append(1) or real(*given))
    both = paint(ours, background_style=theirs)
    assert len(passes) == 1
    for place, own, other in (PERSON, inside, outside), (BACKGROUND, outside, inside):
        assert gap(both[place], own[place]) < gap(both[place], other[place]) / 2


def test_with_nobody_in_view_the_background_style_is_as_it_is_alone():
    room = np.tile(PORTRAIT[10:90, 190:250], (3, 4, 1))
    both = Stylizer("udnie", background_style="mosaic", engine="torch", brush=2)(room)
    assert gap(both, Stylizer("mosaic", engine="torch", brush=2)(room)) < 0.1


@pytest.mark.slow
def test_the_persons_edge_is_steadier_with_smoothing():
    def wobble(smoothing):
        stylizer, random, masks = (
            Stylizer(only="person", brush=2, smoothing=smoothing),
            np.random.default_rng(0),
            [],
        )
        stylizer(PORTRAIT)
        for _ in range(10):
            stylizer((PORTRAIT + random.normal(0, 5, PORTRAIT.shape)).clip(0, 255).astype(np.uint8))
            masks.append(stylizer._session.snapshot()["probability"])
        return gap(masks[4:], masks[3:-1])

    assert wobble(0.75) < wobble(0) / 2


@pytest.mark.parametrize("kind", ["white", "labels", "red", "alpha", "small", "jpeg"])
def test_a_mask_as_programs_save_it(tmp_path, kind):
    inside = np.zeros((256, 256), np.uint8)
    inside[:, 128:] = 1
    picture = {
        "labels": inside,
        "red": np.dstack([inside * 128, inside * 0, inside * 0]),
        "alpha": np.dstack([PORTRAIT, inside * 255]),
        "small": inside[::2, ::2] * 255,
    }.get(kind, inside * 255)
    Image.fromarray(picture).save(mask := tmp_path / ("m.jpg" if kind == "jpeg" else "m.png"))
    painted = paint(only=mask)
    assert np.array_equal(painted[:, :127], PORTRAIT[:, :127])
    assert gap(painted[:, 160:], paint()[:, 160:]) < 0.1


def test_a_mask_video_is_followed_by_time(clip, tmp_path):
    with av.open(mask := tmp_path / "mask.mp4", "w") as film:
        stream = film.add_stream("libx264", 5, width=160, height=90)
        for level in (0, 255):
            film.mux(
                stream.encode(av.VideoFrame.from_ndarray(np.full((90, 160, 3), level, np.uint8)))
            )
        film.mux(stream.encode(None))
    output = streamer.stylize(clip, tmp_path / "a.mp4", only=str(mask), crf=0).output
    pairs = zip(read_frames(output), read_frames(clip), strict=True)
    kept = [np.array_equal(ours.to_ndarray(), theirs.to_ndarray()) for ours, theirs in pairs]
    assert kept == [True] * 5 + [False] * 7
    stylizer = Stylizer(only=mask, engine="torch", brush=2)
    assert [gap(stylizer(scene(), at), scene()) == 0 for at in (0, 9, 0.1)] == [True, False, True]


@pytest.mark.slow
def test_two_styles_in_a_video(clip, tmp_path):
    Image.fromarray(np.tile(np.arange(320) >= 160, (180, 1))).save(mask := tmp_path / "m.png")
    both, right, left = (
        np.array(read_rgb(streamer.stylize(clip, tmp_path / f"{n}.mp4", crf=0, **options).output))
        for n, options in enumerate(
            [{"only": mask, "background_style": "udnie"}, {}, {"style": "udnie"}]
        )
    )
    assert gap(both[:, :, :150], left[:, :, :150]) < 1e-3  # two graphs may round a pixel apart
    assert gap(both[:, :, 200:], right[:, :, 200:]) < 0.1


@pytest.mark.parametrize(
    "options", [{"only": "people"}, {"only": "background", "background_style": "udnie"}]
)
def test_a_region_that_makes_no_sense(options):
    with pytest.raises(streamer.UsageError, match="person"):
        Stylizer(**options)
