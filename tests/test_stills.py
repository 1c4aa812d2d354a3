import gc
import sys

import numpy as np
import pillow_heif
import pytest
from media import gap, save, scene
from PIL import Image, ImageCms

import streamer
from streamer.media.stills import write_pages


def stylized(source, name="out.png", **options):
    with Image.open(streamer.stylize(source, source.with_name(name), **options).output) as output:
        return output.copy()


@pytest.mark.parametrize("name", ["out.png", "out.JPG", "out.webp"])
def test_a_still_is_painted_like_an_array(tmp_path, name):
    Image.fromarray(rgb := scene(0, 161, 121)).save(tmp_path / "in.png")
    painted = stylized(tmp_path / "in.png", name)
    assert gap(painted, streamer.Stylizer(engine="torch")(rgb)) < 8 < gap(painted, rgb)


def test_a_phone_photo_is_upright_and_loses_its_metadata(tmp_path):
    exif = Image.Exif()
    exif[0x0112], exif[0x010F] = 6, "maker"
    Image.fromarray(scene()).save(tmp_path / "in.jpg", exif=exif, quality=98)
    output = stylized(tmp_path / "in.jpg", "out.jpg", strength=0)
    assert gap(output, np.rot90(scene(), -1)) < 4
    assert not output.getexif()


def test_heic(tmp_path):
    pillow_heif.from_pillow(Image.fromarray(scene())).save(tmp_path / "in.heic", quality=90)
    assert gap(stylized(tmp_path / "in.heic", strength=0), scene()) < 4


def test_transparency_is_kept(tmp_path):
    rgba = np.dstack([scene(), scene(50)[..., 0]])
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.fromarray(rgba).save(tmp_path / "in.png", icc_profile=profile)
    assert np.array_equal(stylized(tmp_path / "in.png").getchannel("A"), rgba[..., 3])


def test_sixteen_bit_grey_is_scaled(tmp_path):
    grey = scene()[..., 1]
    Image.fromarray(grey.astype(np.uint16) * 257).save(tmp_path / "in.png")
    assert np.array_equal(stylized(tmp_path / "in.png", strength=0).getchannel("G"), grey)


def test_a_truncated_picture_is_refused(tmp_path):
    Image.fromarray(scene()).save(source := tmp_path / "in.jpg")
    source.write_bytes(source.read_bytes()[:3000])
    with pytest.raises(streamer.StreamerError, match="truncated"):
        stylized(source)


def test_many_pictures_of_a_size_are_compiled_for_and_each_stands_alone(tmp_path, monkeypatch):
    monkeypatch.setattr("streamer.jobs.still.COMMON_SIZE", 3)
    for shift in range(3):
        save(tmp_path / f"in/{shift}.png", scene(shift))
    assert streamer.stylize(tmp_path / "in", tmp_path / "out", brush=2).engine == "openvino"
    streamer.stylize(tmp_path / "in/2.png", tmp_path / "alone.png", brush=2, engine="openvino")
    assert (tmp_path / "alone.png").read_bytes() == (tmp_path / "out/2.png").read_bytes()


def test_writing_a_tiff_leaves_nothing_to_fail_later(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "unraisablehook", (failures := []).append)
    write_pages([Image.fromarray(scene())] * 2, tmp_path / "a.tif", "TIFF", b"")
    gc.collect()
    assert failures == []
    with Image.open(tmp_path / "a.tif") as written:
        assert written.n_frames == 2
