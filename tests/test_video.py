"""What reaches the output: every frame, its time, the sound and the colours."""

import shutil
from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from media import gap, read_frames, read_rgb, read_sound, read_times, scene, write_clip

import streamer
from streamer.media.writing import segments


@pytest.fixture
def unpainted(tmp_path):
    def convert(source, suffix=".mp4"):
        output = tmp_path / f"out{suffix}"
        streamer.stylize(source, output, strength=0, crf=0)
        return output

    return convert


@pytest.mark.parametrize("suffix", [".mp4", ".MOV", ".mkv"])
def test_frames_are_painted_and_sound_is_untouched(clip, tmp_path, suffix):
    output = tmp_path / f"out{suffix}"
    report = streamer.stylize(clip, output)
    assert (report.frames, report.engine) == (12, "openvino")
    assert gap(read_rgb(output), read_rgb(clip)) > 20
    ours, theirs = read_sound(output), read_sound(clip)
    assert [data for _, data in ours] == [data for _, data in theirs]
    lead = ours[0][0] - read_times(output)[0]
    assert float(lead) == pytest.approx(float(theirs[0][0]), abs=0.001)
    assert list(tmp_path.iterdir()) == [output]


def test_strength_zero_returns_the_source_exactly(clip, unpainted):
    ours, theirs = ([f.to_ndarray() for f in read_frames(p)] for p in (unpainted(clip), clip))
    assert np.array_equal(ours, theirs)


@settings(max_examples=10)
@given(
    start=st.integers(0, 900),
    gaps=st.lists(st.integers(1, 1500), max_size=9),
    suffix=st.sampled_from([".mp4", ".mkv"]),
)
def test_each_frame_keeps_its_time_across_segments(tmp_path_factory, start, gaps, suffix):
    folder = tmp_path_factory.mktemp("times")
    times = np.cumsum([start, *gaps]).tolist()
    source = write_clip(folder / "in.mkv", times)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(segments, "SEGMENT_FRAMES", 3)
        output = streamer.stylize(source, folder / f"out{suffix}", strength=0, crf=0).output
    assert read_times(output) == [Fraction(time, 1000) for time in times]
    assert gap(read_rgb(output), read_rgb(source)) == 0


def test_the_last_frame_lasts_its_time(unpainted, clip):
    with av.open(unpainted(clip)) as output:
        video = output.streams.video[0]
        assert video.duration * video.time_base == Fraction(48, 100)
        assert video.average_rate == 25


def test_a_broadcast_clock_starts_at_zero_in_sync(tmp_path, unpainted):
    source = write_clip(tmp_path / "in.ts", range(90_000, 90_400, 40), sound="aac")
    output = unpainted(source)
    leads = [float(read_times(p)[0] - read_sound(p)[0][0]) for p in (output, source)]
    assert read_times(output)[0] < 0.1
    assert leads[0] == pytest.approx(leads[1], abs=0.001)


def test_sound_that_overlaps_itself_is_still_converted(tmp_path, unpainted):
    parts = [
        write_clip(tmp_path / f"{t}.ts", range(t, t + 480, 40), sound="mp2") for t in (100, 500)
    ]
    (joined := tmp_path / "joined.ts").write_bytes(b"".join(p.read_bytes() for p in parts))
    assert len(read_sound(unpainted(joined))) == pytest.approx(0.96 * 48000 / 1024, abs=2)


def test_frames_dropped_from_an_avi_keep_their_gap(tmp_path, unpainted):
    times = [*range(0, 400, 40), *range(800, 1200, 40)]
    assert read_times(unpainted(write_clip(tmp_path / "in.avi", times)))[-1] == Fraction(116, 100)


def test_joined_recordings_play_one_after_the_other(tmp_path, unpainted):
    part = write_clip(tmp_path / "part.ts", range(100, 1700, 40), sound="mp2")
    (joined := tmp_path / "joined.ts").write_bytes(part.read_bytes() * 2)
    assert set(np.diff(read_times(unpainted(joined)))) == {Fraction(1, 25)}


@pytest.mark.parametrize("suffix", [".avi", ".h264"])
def test_formats_without_timestamps_get_even_ones(tmp_path, unpainted, suffix):
    output = unpainted(write_clip(tmp_path / f"in{suffix}"))
    assert read_times(output) == [Fraction(n, 25) for n in range(12)]


@pytest.mark.parametrize(
    ("options", "matrix", "colour_range"),
    [
        ({"matrix": "ITU709"}, 1, 1),
        ({"matrix": "ITU601", "full_range": True}, 6, 2),
        ({"matrix": "ITU601", "tagged": False}, 6, 1),
        ({"matrix": "ITU709", "tagged": False, "size": (1280, 720)}, 1, 1),
        ({"matrix": "ITU709", "pix_fmt": "yuv444p10le"}, 1, 1),
        ({"codec": "ffv1", "pix_fmt": "bgr0", "tagged": False}, 1, 1),
    ],
)
def test_colour_tags_are_true(tmp_path, unpainted, options, matrix, colour_range):
    frame = read_frames(unpainted(write_clip(tmp_path / "in.mkv", [0], **options)))[0]
    assert (frame.colorspace, frame.color_range) == (matrix, colour_range)
    assert (frame.color_primaries, frame.color_trc) == (1, 1)
    ours, theirs = frame.to_ndarray(format="rgb24"), scene(0, frame.width, frame.height)
    orange = theirs[..., 0] > theirs[..., 2].astype(int) + 100  # where a wrong matrix shows most
    assert np.abs(ours[orange].mean(0) - theirs[orange].mean(0)).max() < 3


def test_the_painting_is_the_same_in_any_coding(tmp_path):
    painted = []
    for name, options in {"a": {"matrix": "ITU709"}, "b": {"full_range": True}}.items():
        source = write_clip(tmp_path / f"{name}.mkv", [0], **options)
        painted += read_rgb(streamer.stylize(source, tmp_path / f"{name}.mp4", crf=0).output)
    assert np.abs(painted[0].mean((0, 1)) - painted[1].mean((0, 1))).max() < 2


def test_hdr_comes_out_as_sdr(tmp_path, unpainted):
    def tag_hlg(stream):
        (
            stream.codec_context.colorspace,
            stream.codec_context.color_primaries,
            stream.codec_context.color_trc,
        ) = 9, 9, 18

    source = write_clip(tmp_path / "in.mkv", [0], pix_fmt="yuv420p10le", prepare=tag_hlg)
    frame = read_frames(unpainted(source))[0]
    assert (frame.colorspace, frame.color_primaries, frame.color_trc) == (1, 1, 1)
    assert 3 < gap(frame.to_ndarray(format="rgb24"), scene()) < 45  # converted, not just retagged


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_phone_video_comes_out_upright(tmp_path, unpainted, turns, mirrored):
    source = write_clip(
        tmp_path / "in.mp4", [0], prepare=lambda s: s.set_display_rotation(90 * turns, mirrored)
    )
    shown = np.rot90(scene(), turns)
    assert gap(read_rgb(unpainted(source))[0], shown[:, ::-1] if mirrored else shown) < 5


def test_pixels_keep_their_shape(tmp_path, unpainted):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)

    with av.open(unpainted(write_clip(tmp_path / "in.mp4", [0], prepare=widen))) as output:
        assert output.streams.video[0].sample_aspect_ratio == Fraction(4, 3)


def test_odd_sides_gain_one_pixel_and_a_notice(tmp_path, unpainted, caplog):
    source = write_clip(tmp_path / "in.mkv", [0], size=(161, 121), codec="ffv1")
    frame = read_rgb(unpainted(source))[0]
    assert frame.shape == (122, 162, 3)
    assert gap(frame[:121, :161], scene(0, 161, 121)) < 6
    assert "padded to 162x122" in caplog.text


def test_sound_that_mp4_cannot_play_is_converted(tmp_path, unpainted, caplog):
    source = write_clip(tmp_path / "in.mkv", sound="pcm_s16le")
    with av.open(unpainted(source)) as output:
        assert output.streams.audio[0].codec_context.name == "aac"
        samples = np.hstack([frame.to_ndarray() for frame in output.decode(audio=0)])
    assert samples.shape[1] == pytest.approx(0.48 * 48000, abs=1024)
    assert samples.std() == pytest.approx(0.25 / 2**0.5, rel=0.1)
    assert "converted pcm_s16le" in caplog.text
    assert read_sound(unpainted(source, ".mkv")) == read_sound(source)


@pytest.mark.parametrize("name", ["my clip é.MP4", "100%d.mp4", "take:2.mp4"])
def test_ordinary_names(clip, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    shutil.copy(clip, name)
    streamer.stylize(name, f"new {name}")
    assert len(read_frames(tmp_path / f"new {name}")) == 12


@pytest.mark.parametrize(
    ("size", "expected"), [("90p", (160, 90)), ("200 X 200", (200, 112)), ("360P", (640, 360))]
)
def test_size_scales_video_and_stills_and_keeps_their_shape(clip, tmp_path, size, expected):
    [first, *_] = read_frames(
        streamer.stylize(clip, tmp_path / "out.mp4", size=size, engine="torch").output
    )
    assert (first.width, first.height) == expected
    first.to_image().resize((320, 180)).save(tmp_path / "in.png")
    [still] = read_frames(
        streamer.stylize(tmp_path / "in.png", tmp_path / "out.png", size=size).output
    )
    assert (still.width, still.height) == expected


@pytest.mark.parametrize("size", ["", "720", "0x0", "9000x100", "big"])
def test_a_bad_size_is_refused(clip, tmp_path, size):
    with pytest.raises(streamer.UsageError, match="size must be"):
        streamer.stylize(clip, tmp_path / "out.mp4", size=size)
