"""Time, sound, geometry and colour come out as a player shows them."""

import struct
from fractions import Fraction

import av
import cv2
import numpy as np
import pillow_heif
import pytest
from av.bitstream import BitStreamFilterContext
from hypothesis import given, settings
from hypothesis import strategies as st
from media import gap, read_rgb, read_times, save, scene, write_clip
from PIL import Image, ImageDraw, ImageSequence, PngImagePlugin

import streamer
from engines.pictures.reading import read_picture
from engines.pictures.style_images import read_style_image
from engines.pictures.tone import ColourSpace, srgb_signal
from streamer.media.frames import to_rgb
from streamer.media.reading.videos import open_video
from streamer.media.writing import sound
from streamer.media.writing.places import names_a_place

PLAIN = {"strength": 0, "brush": 2, "smoothing": 0, "quality": "fast"}
RATE = 48000


def write_sounding(path, frames, samples, codec="aac", layout="mono", start=0, delay=0):
    """So many frames at 25 fps, `delay` seconds late, with channels × N samples."""
    with av.open(path, "w") as film:
        video = film.add_stream("libx264", 25, {"preset": "veryfast"}, width=320, height=180)
        audio = film.add_stream(codec, RATE, layout=layout)
        block = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples, "f"), "fltp", layout)
        block.rate, block.pts, block.time_base = RATE, round(start * RATE), Fraction(1, RATE)
        packets = audio.encode(block) + audio.encode(None)
        for number in range(frames):
            picture = av.VideoFrame.from_ndarray(np.full((180, 320, 3), 40 + number, np.uint8))
            picture.pts = round((start + delay) * 25) + number
            packets += video.encode(picture)
        film.mux(sorted(packets + video.encode(None), key=lambda p: p.dts * p.time_base))
    return path


def beep_then_silence(seconds):
    times = np.arange(round(seconds * RATE)) / RATE
    return (np.sin(times * 5000) * (abs(times - 0.25) < 0.05) / 2)[None]


def heard(path):
    """As a player that ignores timestamps hears it: channels × N samples, and their layout."""
    with av.open(path) as film:
        frames, planar = list(film.decode(audio=0)), av.AudioResampler("fltp")
    blocks = [part.to_ndarray() for frame in frames for part in planar.resample(frame)]
    return np.hstack(blocks), frames[0].layout


@settings(max_examples=5)
@given(
    pieces=st.lists(
        st.tuples(st.integers(12, 30), st.sampled_from([0.4, 0.8, 1.4]), st.sampled_from([2, 900])),
        min_size=3,
        max_size=4,
    ),
    suffix=st.sampled_from([".mp4", ".mkv"]),
)
def test_joined_recordings_keep_their_sound_in_step(tmp_path_factory, pieces, suffix):
    folder = tmp_path_factory.mktemp("joined")
    with (source := folder / "in.ts").open("wb") as joined:
        for frames, seconds, start in pieces:
            piece = write_sounding(folder / "a.ts", frames, beep_then_silence(seconds), start=start)
            joined.write(piece.read_bytes())
    output = streamer.stylize(source, folder / f"a{suffix}", **PLAIN | {"smoothing": 0.75}).output
    times, counts = np.array(read_times(output), float), [frames for frames, *_ in pieces]
    starts = times[np.cumsum([0, *counts[:-1]])]
    lengths = [max(frames / 25, seconds) for frames, seconds, _ in pieces]
    assert len(times) == sum(counts)
    assert np.diff(starts) == pytest.approx(lengths[:-1], abs=0.06)
    loud = np.flatnonzero(np.abs(heard(output)[0][0]) > 0.2) / RATE
    assert loud[np.diff(loud, prepend=-1) > 0.1] == pytest.approx(starts + 0.2, abs=0.1)


def test_a_cut_of_joined_recordings_is_as_long_as_asked(tmp_path):
    piece = write_clip(tmp_path / "a.ts", range(0, 800, 40)).read_bytes()
    (source := tmp_path / "in.ts").write_bytes(piece * 3)
    assert streamer.stylize(source, tmp_path / "a.mp4", duration=2, **PLAIN).frames in range(48, 51)


@pytest.mark.parametrize("name", ["in.gif", "in.png", "in.webp"])
def test_a_delay_too_short_for_browsers_is_a_tenth_of_a_second(tmp_path, name):
    first, *rest = (Image.fromarray(scene(20 * number)) for number in range(4))
    first.save(tmp_path / name, save_all=True, append_images=rest, duration=[10, 10, 30, 10])
    output = streamer.stylize(tmp_path / name, tmp_path / "a.mp4", **PLAIN).output
    assert read_times(output) == pytest.approx([0, 0.1, 0.2, 0.23], abs=0.001)


@pytest.mark.parametrize(("delay", "start"), [(0, 0), (0, 0.2), (0.8, 0.2)])
def test_a_cut_keeps_the_sound_where_there_is_no_picture(tmp_path, delay, start):
    source = write_sounding(tmp_path / "in.mp4", 10, beep_then_silence(5), delay=delay)
    output = streamer.stylize(source, tmp_path / "a.mp4", start=start, duration=2, **PLAIN).output
    assert heard(output)[0].shape[1] / RATE == pytest.approx(2, abs=0.05)
    assert read_times(output)[0] == pytest.approx(max(delay - start, 0), abs=0.002)


LAYOUTS = ["stereo", "2.1", "3.0", "4.0", "quad", "quad(side)", "5.0", "5.1(side)", "6.1", "7.1"]
NEIGHBOURS = {"SL": {"BL"}, "SR": {"BR"}, "BL": {"SL"}, "BR": {"SR"}, "BC": {"BL", "BR"}}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("suffix", [".webm", ".mp4", ".mkv"])
def test_each_channel_stays_with_its_speaker(tmp_path, layout, suffix):
    speakers = [channel.name for channel in av.AudioLayout(layout).channels]
    tones = [60 if name == "LFE" else 400 + 200 * n for n, name in enumerate(speakers)]
    samples = np.sin(2 * np.pi * np.outer(tones, np.arange(RATE // 2) / RATE)) / 4
    source = write_sounding(tmp_path / "in.mov", 1, samples, "pcm_s16le", layout)
    assert heard(source)[1].name == layout
    output = streamer.stylize(source, tmp_path / f"a{suffix}", **PLAIN).output
    samples, made = heard(output)
    if made.name.endswith("channels"):  # which a player takes for the usual layout
        made = av.AudioLayout(f"{made.nb_channels}c")
    names = np.array([channel.name for channel in made.channels])
    spectra = np.abs(np.fft.rfft(samples[:, 4800:14400])) / 4800
    for speaker, tone in zip(speakers, tones, strict=True):
        wanted = {speaker} if speaker in names else NEIGHBOURS[speaker]
        assert set(names[spectra[:, tone // 5] > 0.05]) == wanted, speaker


def test_sound_that_cannot_be_carried_fails_before_any_painting(clip, tmp_path, monkeypatch):
    monkeypatch.setitem(sound.LAYOUTS, "libopus", ("hexadecagonal",))
    source = write_sounding(tmp_path / "in.mp4", 3, np.zeros((2, RATE)), layout="stereo")
    with pytest.raises(streamer.StreamerError, match="cannot carry the sound"):
        streamer.stylize(source, tmp_path / "a.webm", progress=lambda *_: pytest.fail("it painted"))


@pytest.mark.parametrize(
    "text",
    [
        "F/2.8, SS 320, ISO 100, GPS (2.2945, 48.8584, 19), D 24.26m",
        "HOME(149.0251,-20.2532) 2017.08.05 14:11:51",
        "[iso : 100] [latitude: 48.8584] [longtitude: 2.2945]",
        "$GPRMC,123519,A,4807.038,N,01131.000,E",
        "N48.858400 E2.294500 54km/h",
        "48.858400,2.294500",
        "48°51'30\"N 2°17'40\"E",
    ],
)
def test_the_ways_that_cameras_write_a_place(text):
    assert names_a_place(text)


@pytest.mark.parametrize(
    "text", ["Pi is 3.14159265.", "Go home. It's 10.30!", "It is 30° outside", "The GPS is broken"]
)
def test_speech_is_no_place(text):
    assert not names_a_place(text)


def remuxed(source, path, prepare=lambda stream: None, bitstream_filter="null"):
    with av.open(source) as old, av.open(path, "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0], opaque=True)
        prepare(stream)
        change = BitStreamFilterContext(bitstream_filter, old.streams.video[0])
        for packet in (
            p for read in old.demux(video=0) for p in change.filter(read if read.size else None)
        ):
            packet.stream = stream
            new.mux(packet)
    return path


@pytest.mark.parametrize(
    ("name", "codec"), [("a.webm", None), ("a.mkv", "av1"), ("a.mkv", None), ("a.mp4", "vp9")]
)
def test_a_shape_that_only_the_container_states_is_kept(tmp_path, name, codec):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)

    source = remuxed(
        write_clip(tmp_path / "0.mp4", [0], size=(240, 180)), tmp_path / "in.mp4", widen
    )
    with av.open(streamer.stylize(source, tmp_path / name, codec=codec, **PLAIN).output) as film:
        stream = film.streams.video[0]
        assert stream.codec_context.width * (
            stream.sample_aspect_ratio or 1
        ) / stream.codec_context.height == Fraction(16, 9)


def test_a_containers_crop_is_made(tmp_path):
    def square(stream):
        stream.codec_context.sample_aspect_ratio = 1
        stream.codec_context.color_primaries = stream.codec_context.color_trc = 6

    options = {"movflags": "+write_colr"}
    source = write_clip(tmp_path / "in.mp4", [0, 40], prepare=square, muxer_options=options)
    whole, content = read_rgb(source), source.read_bytes()
    # A clean aperture of 200×100, 20 pixels right of the middle, in place of other boxes.
    start, end = content.rindex(b"colr") - 4, content.rindex(b"stts") - 4
    clap = struct.pack(">I4s8I", end - start, b"clap", 200, 1, 100, 1, 20, 1, 0, 1)
    source.write_bytes(content[:start] + clap.ljust(end - start, b"\0") + content[end:])
    with open_video(source) as film:
        frames = [to_rgb(frame.planes, film.shape.colours.coding) for frame in film]
    assert gap(frames, np.array(whole)[:, 40:140, 80:280]) < 3


def test_a_rotation_that_changes_is_followed(tmp_path):
    plain = write_clip(tmp_path / "0.h264", [0, 40, 80])
    turn = "h264_metadata=display_orientation=insert:rotate=180"
    turned = remuxed(plain, tmp_path / "1.h264", bitstream_filter=turn)
    (source := tmp_path / "in.h264").write_bytes(
        b"".join(p.read_bytes() for p in (plain, turned, plain))
    )
    with open_video(source) as film:
        frames = np.array([frame.planes[0] for frame in film])
    assert np.array_equal(frames[3:6], frames[:3, ::-1, ::-1])
    assert np.array_equal(frames[6:], frames[:3])


def test_a_pixel_shape_that_changes_is_followed(tmp_path):
    def piece(aspect):
        def prepare(stream):
            stream.codec_context.sample_aspect_ratio = aspect

        return write_clip(tmp_path / "a.h264", range(0, 400, 40), prepare=prepare).read_bytes()

    (source := tmp_path / "in.h264").write_bytes(piece(Fraction(1)) + piece(Fraction(3, 4)))
    with open_video(source) as film:
        first, *_, last = (frame.planes[0] for frame in film)
    assert last[:, :40].max() == 16 < first[:, :40].max()


def test_the_loss_of_a_stereo_flag_is_named(clip, tmp_path, caplog):
    source = remuxed(
        clip, tmp_path / "in.mkv", lambda s: s.metadata.update(stereo_mode="left_right")
    )
    streamer.stylize(source, tmp_path / "a.mp4", **PLAIN)
    assert "stereo 3D" in caplog.text


def pq_signal(light):
    power = (light * 203 / 10000) ** 0.1593017578125
    return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375


# One colour as light, and then by its primaries, its transfer curve, and its RGB from 0 to 1.
BRICK = np.array([0.45, 0.1, 0.06])
TO_P3 = [[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]]
TO_BT2020 = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]
CODED_BRICKS = {
    "Display P3": (12, 13, srgb_signal(TO_P3 @ BRICK)),
    "linear": (1, 8, BRICK),
    "PQ": (9, 16, pq_signal(TO_BT2020 @ BRICK)),
    "PQ in BT.709": (1, 16, pq_signal(BRICK)),
}


def write_brick(path, primaries, transfer, signal):
    levels = np.full((32, 32, 3), np.multiply(signal, 65535).round(), np.uint16)
    if path.suffix == ".png":
        (chunks := PngImagePlugin.PngInfo()).add(b"cICP", bytes([primaries, transfer, 0, 1]))
        Image.fromarray((levels / 257).round().astype(np.uint8)).save(path, pnginfo=chunks)
    elif path.suffix == ".heic":
        tags = {"color_primaries": primaries, "transfer_characteristics": transfer}
        pillow_heif.from_bytes("RGB;16", (32, 32), levels.tobytes()).save(path, quality=-1, **tags)
    else:
        codec = "libsvtav1" if path.suffix == ".avif" else "ffv1"
        with av.open(path, "w") as film:
            stream = film.add_stream(codec, 25, width=64, height=64, pix_fmt="yuv420p10le")
            (
                stream.codec_context.colorspace,
                stream.codec_context.color_primaries,
                stream.codec_context.color_trc,
            ) = 1, primaries, transfer
            stream.codec_context.color_range = 1
            frame = av.VideoFrame.from_ndarray(levels, "rgb48le").reformat(
                64, 64, "yuv420p10le", dst_colorspace="ITU709", dst_color_range=1
            )
            film.mux(stream.encode(frame) + stream.encode(None))
    return path


@pytest.mark.parametrize("space", CODED_BRICKS)
@pytest.mark.parametrize("name", ["in.png", "in.avif", "in.heic", "in.mkv"])
def test_a_colour_is_the_same_in_any_curve_and_gamut(tmp_path, name, space):
    path = write_brick(tmp_path / name, *CODED_BRICKS[space])
    if name == "in.mkv":
        with open_video(path) as film:
            picture = to_rgb(next(iter(film)).planes, film.shape.colours.coding)
            assert (film.shape.colours.primaries, film.shape.colours.transfer) == (1, 1)
    else:
        picture = np.asarray(read_picture(path))
    for_television = name == "in.mkv" and "PQ" in space
    wanted = BRICK ** (1 / 2.4) if for_television else srgb_signal(BRICK)
    assert np.abs(picture[16, 16] - 255 * wanted).max() <= 4


def test_the_gamut_matrix_is_that_of_bt_2087():
    published = [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
    assert ColourSpace(9, 1)._to_bt709 == pytest.approx(np.array(published), abs=1e-4)


def write_deep(path, rgb):
    """In floats for EXR, which holds linear light, and in ten bits for DPX."""
    light = np.interp(rgb / 255, srgb_signal(ramp := np.linspace(0, 1, 9999)), ramp)
    encoder = av.CodecContext.create(path.suffix[1:], "w")
    encoder.height, encoder.width = rgb.shape[:2]
    if path.suffix == ".exr":
        frame = av.VideoFrame.from_ndarray(light.astype("f"), "gbrpf32le")
    else:
        frame = av.VideoFrame.from_ndarray(rgb.astype(np.uint16) * 257, "rgb48le").reformat(
            format="gbrp10le"
        )
    encoder.pix_fmt = frame.format.name
    path.write_bytes(bytes((encoder.encode(frame) + encoder.encode(None))[0]))


@pytest.mark.parametrize(
    ("channels", "kind", "white"),
    [(1, "f4", 1), (3, "f4", 1), (1, "f4", 255), (3, "u2", 65535), (1, "i4", 65535)],
)
def test_a_deep_tiff_has_its_own_light(tmp_path, channels, kind, white):
    rgb = scene() if channels == 3 else scene()[..., 1:2]
    cv2.imwrite(path := tmp_path / "in.tif", (rgb[..., ::-1] * (white / 255)).astype(kind))
    assert gap(read_picture(path), rgb) < 0.6


@pytest.mark.parametrize("suffix", [".dpx", ".exr"])
def test_a_sequence_keeps_its_colours_numbers_and_gaps(tmp_path, suffix):
    for number in 1001, 1002, 1005:
        write_deep(tmp_path / f"s.{number}{suffix}", scene(number))
    options = PLAIN | {"engine": "torch", "start": 0.04}
    streamer.stylize(tmp_path / f"s.%04d{suffix}", tmp_path / "out/s.%04d.png", **options)
    made = {int(path.stem[2:]): read_picture(path) for path in (tmp_path / "out").iterdir()}
    assert sorted(made) == [1002, 1005]
    assert max(gap(picture, scene(number)) for number, picture in made.items()) < 1.5


@pytest.mark.parametrize("name", ["%d.png", "in.png", "in.webp"])
def test_transparency_that_begins_late_is_kept(tmp_path, name):
    opaque, clear = Image.fromarray(scene()), Image.fromarray(scene(9)).convert("RGBA")
    clear.paste((0, 0, 0, 0), (20, 20, 100, 160))
    opaque.save(tmp_path / "1.png")
    clear.save(tmp_path / "2.png")
    if name != "%d.png":
        opaque.convert("RGBA").save(tmp_path / name, save_all=True, append_images=[clear])
    streamer.stylize(tmp_path / name, f"{tmp_path}/out/", **PLAIN | {"engine": "torch"})
    first, second = (
        np.asarray(Image.open(p))[..., 3] for p in sorted((tmp_path / "out").iterdir())
    )
    assert second[22:158, 22:98].max() == 0
    assert first.min() == second[:, 102:].min() == 255


def test_a_paintings_transparent_part_is_no_paint_but_a_drawing_gets_paper(tmp_path):
    red = scene(0, 200, 200) // 4 + np.array([180, 0, 0], np.uint8)
    disc = cv2.circle(np.zeros((200, 200), np.uint8), (80, 80), 60, 255, -1)
    cut_out = save(tmp_path / "a.png", np.dstack([np.where(disc[..., None], red, 255), disc]))
    assert np.asarray(read_style_image(cut_out))[..., 1].max() < 64
    ImageDraw.Draw(drawing := Image.new("RGBA", (300, 300))).ellipse(
        (9, 9, 290, 290), None, "black", 2
    )
    drawing.save(tmp_path / "b.png")
    assert np.median(read_style_image(tmp_path / "b.png")) == 255


def test_a_tiffs_pages_are_painted_or_their_loss_is_named(tmp_path, caplog):
    pages = [scene(), scene(50, 200, 120)]
    first, second = map(Image.fromarray, pages)
    first.save(source := tmp_path / "in.tif", save_all=True, append_images=[second])
    with Image.open(streamer.stylize(source, tmp_path / "a.tif", **PLAIN).output) as tiff:
        assert [gap(*pair) for pair in zip(ImageSequence.Iterator(tiff), pages, strict=True)] == [
            0,
            0,
        ]
    assert not caplog.text
    streamer.stylize(source, tmp_path / "a.png", **PLAIN)
    assert "first page" in caplog.text
