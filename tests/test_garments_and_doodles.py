"""`streamer learn`, `garment` and `doodle`, on made-up pictures."""

import json

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from live_session import eventually, live
from media import call_streamer, gap, read_rgb, save, scene
from PIL import Image
from playwright.sync_api import expect

from calibration.data.labelled import read_labelled
from calibration.losses.perceptual import kl_loss
from calibration.methods.clothes import BACKGROUND, BODY, CLOTHES, class_of
from engines.labels import CRAYONS, label_colours, labels_of, with_unknown_filled
from engines.networks.garment_vae import shading_of
from engines.networks.published.spade import SpatialNorm
from engines.networks.underpainted import blurred_within
from streamer import StreamerError, Stylizer

pytestmark = pytest.mark.usefixtures("no_downloads")

COLOURS = np.array(list(CRAYONS.values()), np.uint8)
SUIT, FACE = np.s_[150:220, 40:120], np.s_[45:75, 100:125]  # in the scene, at 256×256


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(text):
    call_streamer(*text.split())


def read(name):
    return np.asarray(Image.open(name).convert("RGB"))


def labelled_folder(folder, listing, examples):
    for number, (photo, labels) in enumerate(examples):
        save(folder / f"images/{number}.JPG", photo)
        save(folder / f"labels/{number}.png", labels)
    (folder / "labels.txt").write_bytes(listing)
    return folder


def figure(seed):
    """A pink head on a striped coat, before a wall."""
    labels, left = np.zeros((128, 96), np.uint8), 16 + 3 * (seed % 8)
    labels[40:116, left : left + 44] = 7
    cv2.circle(labels, (left + 22, 26), 14, 2, -1)
    photo = np.full((128, 96, 3), 200, np.uint8)
    photo[labels == 2] = 225, 160, 130
    stripes = np.broadcast_to((np.arange(128) // 4 % 2)[:, None, None] * (30, 60, 120), photo.shape)
    return np.where(labels[..., None] == 7, stripes, photo).astype(np.uint8), labels


def landscape(seed):
    labels = np.broadcast_to(np.arange(96)[:, None] > 30 + 8 * seed, (96, 128)).astype(np.uint8)
    return np.array([(90, 140, 240), (60, 150, 30)], np.uint8)[labels], labels


def lake_sketch():
    labels = np.zeros((288, 448), np.uint8)
    cv2.fillPoly(labels, [np.array([(120, 170), (250, 40), (420, 170)])], 6)
    labels[170:] = 4
    cv2.ellipse(labels, (50, 150), (40, 90), 0, 0, 360, 1, -1)
    return labels


def test_as_installed_a_sketch_becomes_a_landscape(tmp_path):
    labels = lake_sketch()
    save(tmp_path / "in.png", COLOURS[labels])
    save(tmp_path / "dusk.png", scene() // 3)
    for name, options in ("out", ""), ("other", "--seed 1"), ("lit", "--reference dusk.png"):
        run(f"doodle in.png {name}.png {options}")
    out = read("out.png").astype(float)
    sky, tree, water, mountain = (out[labels == n].mean(0) for n in (0, 1, 4, 6))
    assert (sky.argmax(), tree.argmax(), water.argmax(), mountain.argmax()) == (2, 1, 2, 0)
    marks = np.abs(out - cv2.blur(out, (5, 5))).mean(2)
    assert marks[110:190, 30:70].mean() > 2 * marks[:30].mean() > 1  # leaves, and a calmer sky
    assert out[175:200, 220:300].mean() < out[175:200, 425:].mean()  # the mountain's reflection
    assert gap(out, read("other.png")) > 10
    assert read("lit.png").mean() < 0.7 * out.mean()


def test_as_installed_clothes_are_restyled_and_the_face_is_left(tmp_path):
    save(tmp_path / "in.png", photo := scene(0, 256, 256))
    run("garment in.png out.png --sample 1 --brush 2")
    changed = (read("out.png") != photo).any(2)
    assert changed[SUIT].mean() > 0.8
    assert not changed[FACE].any()


@given(st.integers(0, 99))
def test_an_underpainting_lets_no_colour_cross_an_outline(seed):
    labels = torch.rand(1, 1, 16, 24, generator=torch.Generator().manual_seed(seed)) < 0.3
    rgb = labels * torch.tensor([1.0, 0.5, 0.2]).view(1, 3, 1, 1)
    assert torch.allclose(
        blurred_within(rgb, torch.cat([labels, ~labels], 1).float()), rgb, atol=1e-3
    )


@pytest.mark.parametrize(
    "listing",
    [
        b"\xef\xbb\xbf0\tsky\r\n1\ttall grass\r\n\r\n255 unknown",
        b"sky\ntall grass\n",
        b"1: tall grass\n0, sky",
    ],
)
def test_labels_are_read_as_people_list_them(listing, tmp_path):
    photo, labels = landscape(0)
    holed = labels.copy()
    holed[:8, :8] = 255
    found = read_labelled(labelled_folder(tmp_path, listing, [(photo, holed)]))
    names = np.array(found.names)[found.maps["0.JPG"]]
    assert np.array_equal(names, np.array(["sky", "tall grass"])[labels])


def test_labels_in_colour_are_refused(tmp_path):
    with pytest.raises(StreamerError, match="is in colour"):
        read_labelled(labelled_folder(tmp_path, b"sky\ngrass", [(landscape(0)[0],) * 2]))


def test_a_labels_name_says_whether_it_is_clothing():
    names = "null", "Left-arm", "hair", "t-shirt", "Upper_clothes", "kimono"
    assert list(map(class_of, names)) == [BACKGROUND, BODY, BODY, CLOTHES, CLOTHES, CLOTHES]


@pytest.mark.slow
def test_clothes_are_learnt_and_then_only_they_are_painted(tmp_path, capsys, clip):
    labelled_folder(tmp_path / "data", b"0 background\n2 skin\n7 coat", map(figure, range(8)))
    run("learn garments data --steps 90 --set batch=2 --set learning_rate=0.006 --json")
    report = json.loads(capsys.readouterr().out)
    assert report["held_out"] == 1
    assert report["iou"] > 0.8
    photo, labels = figure(3)
    painted = Stylizer("great-wave", only="clothes", engine="torch", brush=2)(photo)
    away = cv2.dilate((labels == 7).astype(np.uint8), np.ones((13, 13))) == 0
    assert np.array_equal(painted[away], photo[away])
    assert gap(painted[labels == 7], photo[labels == 7]) > 15
    with pytest.raises(StreamerError, match="exists"):
        run("learn garments data")


@pytest.mark.slow
def test_a_code_comes_from_a_reference_a_sample_or_a_file(tmp_path, monkeypatch, clip):
    monkeypatch.setattr("calibration.methods.garment_vae.FIRST_REFERENCES", 8)
    monkeypatch.setattr("calibration.methods.adain.CALIBRATED_PAINTINGS", 1)
    labelled_folder(tmp_path / "data", b"0 background\n2 skin\n7 coat", map(figure, range(2)))
    save(tmp_path / "art/one.png", scene())
    run("learn garments data --paintings art --steps 2 --set crop=64")
    photo, labels = figure(0)
    save(tmp_path / "in.png", photo)
    save(tmp_path / "mask.png", (labels == 7) * 255)
    usual = "--mask mask.png --brush 2"
    run(f"garment in.png read.png --reference art/one.png --save-code code.json {usual}")
    run(f"garment in.png saved.png --code code.json {usual}")
    assert np.array_equal(read("read.png"), read("saved.png"))
    assert np.array_equal(read("read.png")[labels != 7], photo[labels != 7])
    run(f"garment in.png sheet.png --variations 2 {usual}")
    run(f"garment in.png second.png --sample 2 {usual}")
    first, second = np.split(read("sheet.png")[40:], 2, 1)
    assert np.array_equal(second, read("second.png")[40:])
    assert gap(first, second) > 1
    run(f"garment {clip} out.mp4 --code code.json {usual}")
    assert len(read_rgb("out.mp4")) == 12

    run("learn garments data --paintings art --steps 1 --set crop=64 -y")
    with pytest.raises(StreamerError, match="another training"):
        run("garment in.png again.png --code code.json")


def test_folds_survive_on_black_cloth_as_on_white():
    folds = (1 + 0.3 * (torch.arange(128) / 3).sin()).expand(1, 3, 64, 128)
    dark, light = shading_of(0.12 * folds), shading_of(0.75 * folds)
    assert dark.std() > 0.6 * light.std() > 0.02
    assert light.mean() - dark.mean() < 0.15


def test_kl_agrees_with_torch():
    mean, log_variance = torch.randn(2, 5, 8)
    normal = torch.distributions.Normal
    exact = torch.distributions.kl_divergence(normal(mean, (log_variance / 2).exp()), normal(0, 1))
    assert torch.allclose(kl_loss(mean, log_variance), exact.sum(1).mean())


def test_spade_normalises_each_place_by_its_own_label():
    norm, flat, guide = SpatialNorm(4, 2, 8), torch.ones(1, 4, 16, 16), torch.zeros(1, 2, 16, 16)
    before = norm(flat, guide)
    guide[0, 0, 8, 8] = 1
    assert (norm(flat, guide) != before).any(1)[0].nonzero().unique().tolist() == [6, 7, 8, 9, 10]


@given(st.integers(0, 6), st.integers(0, 6), st.integers(8, 25))
def test_a_smoothed_edge_has_only_the_labels_on_its_two_sides(one, other, radius):
    sketch = np.tile(COLOURS[one], (64, 64, 1))
    cv2.circle(sketch, (32, 32), radius, COLOURS[other].tolist(), -1, cv2.LINE_AA)
    labels = labels_of(sketch, COLOURS)
    assert (set(labels.flat), labels[0, 0], labels[32, 32]) == ({one, other}, one, other)


@given(st.integers(0, 999))
def test_unknown_pixels_take_a_neighbours_label(seed):
    labels = np.repeat(np.uint8([[3, 5]]), 8, 1).repeat(9, 0)
    holed = np.where(np.random.default_rng(seed).random(labels.shape) < 0.5, 255, labels).astype(
        "B"
    )
    holed[:, 7:9] = labels[:, 7:9]
    assert np.array_equal(with_unknown_filled(holed), labels)


def test_any_labels_get_colours_that_are_far_apart():
    colours = np.array(list(label_colours([*CRAYONS, *"abcdefghijklmnopqrstuvwxy"]).values()))
    assert (np.linalg.norm(colours[:, None] - colours, axis=2) + 999 * np.eye(32)).min() > 40


@pytest.mark.slow
def test_doodles_are_learnt_and_painted_by_the_command_and_the_page(tmp_path, page, monkeypatch):
    monkeypatch.setattr("calibration.methods.published.spade.CODE_STEPS", 3)
    labelled_folder(tmp_path / "data", b"sky\ngrass", map(landscape, range(4)))
    tiny = ["network.width=4", "network.hidden=8", "critic.width=4", "crop=64", "batch=2"]
    tiny += ["short_side=96", "learning_rate=0.02", "weights.pixels=100"]
    run(f"learn doodles data --steps 40 --set {' --set '.join(tiny)}")
    photo, labels = landscape(2)
    save(tmp_path / "numbers.png", labels)
    save(tmp_path / "crayons.png", np.uint8([(130, 200, 255), (90, 220, 60)])[labels])
    save(tmp_path / "dusk.png", photo // 3)
    run("doodle numbers.png one.png")
    run("doodle crayons.png other.png")
    run("doodle crayons.png lit.png --reference dusk.png")
    assert np.array_equal(result := read("one.png"), read("other.png"))
    assert [result[labels == n].mean(0).argmax() for n in (0, 1)] == [2, 1]
    assert not np.array_equal(result, read("lit.png"))

    def sky_channel():
        page.locator("#landscape").screenshot(path="shown.png")
        shown = read("shown.png")
        return shown[95:105, 280:320].mean((0, 1)).argmax()

    with live("demo") as session:
        page.goto(session.url)
        page.get_by_role("link", name="Doodle").click()
        expect(page.get_by_role("radio")).to_have_count(2)
        eventually(lambda: sky_channel() == 2)
        page.get_by_text("grass").click()
        page.get_by_label("Size").fill("200")
        box = page.locator("#sketch").bounding_box()
        page.mouse.move(box["x"] + 100, box["y"] + 100)
        page.mouse.down()
        page.mouse.move(box["x"] + 500, box["y"] + 100)
        page.mouse.up()
        eventually(lambda: sky_channel() == 1)
        page.get_by_role("button", name="Undo").click()
        eventually(lambda: sky_channel() == 2)
        assert session.fetch("api/doodle", "PUT", b"no picture")[0] == 422


@pytest.mark.slow
def test_an_underpainted_network_takes_its_colours_from_the_pictures(tmp_path):
    labelled_folder(tmp_path / "data", b"sky\ngrass\nroad", map(landscape, range(3)))
    tiny = ["network.width=4", "critic.width=4", "crop=64", "short_side=96"]
    run(
        f"learn doodles data --underpainted --steps 2 --set method=cin --set {' --set '.join(tiny)}"
    )
    photo, labels = landscape(1)
    run(f"doodle {save(tmp_path / 'in.png', labels).name} out.png")
    assert gap(read("out.png"), photo) < 8
