"""Preparing a render: times, one frame, the preview, shots and cues."""

from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from media import call_streamer, fill_the_disk_after, gap, read_rgb, save, scene
from PIL import Image

import streamer
from streamer import StreamerError, Stylizer, UsageError
from streamer.cues import read_cues
from streamer.media.timecode import frames_before, later_timecode
from streamer.mixing import make_mix, mix_at
from streamer.times import Timebase, parse_duration, parse_time

QUICK = {"engine": "torch", "brush": 2}
NTSC = Fraction(30000, 1001)


@pytest.mark.parametrize(
    ("text", "timebase", "seconds"),
    [
        ("48f", Timebase(Fraction(24)), 2),
        (" 48 Frames", Timebase(Fraction(24), "01:00:00:00"), 2),
        ("00:00:02:12", Timebase(Fraction(24)), 2.5),
        ("01:00:02:12", Timebase(Fraction(24), "01:00:00:00"), 2.5),
        ("00:00:02:12", Timebase(Fraction(24), "01:00:00:00"), 2.5),
        ("00:01:00:00", Timebase(NTSC), 60.06),
        ("00:10:00;00", Timebase(NTSC), 17982 / NTSC),
        ("1:00:02.12", None, 3602.12),
    ],
)
def test_frames_and_timecodes_are_counted_at_the_videos_rate(text, timebase, seconds):
    assert parse_time(text, "start", lambda: timebase) == pytest.approx(seconds)


def test_a_length_does_not_count_from_the_videos_timecode_and_a_bad_frame_is_refused():
    assert parse_duration("00:00:05:00", lambda: Timebase(Fraction(25), "00:00:01:00")) == 5
    with pytest.raises(UsageError, match="no timecode at 25 fps"):
        parse_time("00:00:00:25", "start", lambda: Timebase(Fraction(25)))
    with pytest.raises(UsageError, match="only for one video"):
        parse_time("48f", "start")


@given(st.integers(0, 2_000_000), st.sampled_from([":", ";"]))
def test_a_timecode_names_its_frame(count, mark):
    assert frames_before(later_timecode(f"00:00:00{mark}00", count, NTSC), NTSC) == count


def test_one_frame_is_the_first_of_the_render_from_there(clip, tmp_path):
    streamer.stylize(clip, tmp_path / "cut.mkv", start=0.2, crf=0, **QUICK)
    report = streamer.stylize(clip, tmp_path / "one.png", start="5f", **QUICK)
    picture, render = np.asarray(Image.open(report.output)), read_rgb(tmp_path / "cut.mkv")
    assert report.frames == 1
    assert gap(picture, render[0]) < 2.5 < gap(picture, render[1])
    with pytest.raises(UsageError, match="no frame"):
        streamer.stylize(clip, tmp_path / "late.png", start=9, **QUICK)
    with pytest.raises(UsageError, match=r"many%04d\.png"):
        streamer.stylize(clip, tmp_path / "many.png", duration=1)


@pytest.mark.parametrize("still", [False, True])
def test_the_preview_has_the_source_and_each_style_as_it_paints_alone(clip, tmp_path, still):
    source = save(tmp_path / "in.png", scene()) if still else clip

    def tiles(*names):
        styles = [f"--style={name}" for name in names]
        quick = "--brush=2", "--engine=torch", "-y", f"--at={0 if still else '3f'}"
        call_streamer("preview", source, tmp_path / "sheet.png", *styles, *quick)
        sheet = np.asarray(Image.open(tmp_path / "sheet.png"))
        return [
            t[40:]
            for row in np.split(sheet, len(sheet) // 360)
            for t in np.split(row, sheet.shape[1] // 640, 1)
        ]

    shown, udnie, mosaic, _ = tiles("udnie", "mosaic", "pastel")
    wanted = Image.fromarray(scene() if still else read_rgb(clip)[3]).resize((640, 360))
    assert gap(shown, np.asarray(wanted)[40:]) < 4 < 15 < gap(udnie, mosaic)
    assert np.array_equal(mosaic, tiles("mosaic")[1])


def cues_of(tmp_path, content, **options):
    (path := tmp_path / "cues.csv").write_bytes(
        content if isinstance(content, bytes) else content.encode()
    )
    return read_cues(path, make_mix("mosaic", options), lambda: Timebase(Fraction(25)))


def summary(mix):
    return [
        (s.style.name, round(s.controls.strength, 3), s.region and s.region.name, round(x, 3))
        for s, x in mix
    ]


@pytest.mark.parametrize(
    "content",
    [
        "time,style,strength,region,change\n1.5,udnie,0.8,person,\n4,monet,,all,ramp\n",
        "\ufeffTime;Style;Strength;Region;Change;;\r\n1,5;udnie;0,8;person;;;\r\n;;;\r\n4;monet;;ALL;Ramp",
        "Reel 1\n\nnotes\tchange\t time \tstyle\tregion\tstrength\n"
        '"a, b"\tcut\t0:01.5\tUdnie\tperson\t80%\n'
        "\tramp\t00:00:04:00\tmonet\tall\n",
        "sep=,\rtime,style,strength,region,change\r"
        '"1,5", udnie ,80 %,person\r100f,monet,,all,ramp\r',
    ],
)
def test_cues_are_read_as_spreadsheets_save_them(tmp_path, content):
    cues = cues_of(tmp_path, content)
    assert [(cue.seconds, cue.ramp, *summary(cue.mix)) for cue in cues] == [
        (0, False, ("mosaic", 1, None, 1)),
        (1.5, False, ("udnie", 0.8, "person", 1)),
        (4, True, ("monet", 0.8, None, 1)),
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("time,style\n0,udnie\n\n2,udine", "row 4: unknown style"),
        ("time,strength\n0,80", "row 2: strength must be from 0 to 1"),
        ("time,strength\n0,0,8", "row 2 has too many cells"),
        ("time,style\n2,udnie\n1,monet", "row 3: 1 is not later"),
        ("time,style\n,udnie", "row 2: it has no time"),
        ("time,change\n0,fade", "row 2: change must be"),
        ("time,region\n0,nobody.png", "row 2: .*nobody.png"),
        ("time,stlye\n0,udnie", "should be called style"),
        ("time,style,style\n0,udnie,monet", "two columns"),
        ("0,udnie", "needs a header"),
        ("time,style\n", "no rows"),
        ("time,style\n0,udnie".encode("utf-16"), "CSV UTF-8"),
    ],
)
def test_a_mistake_in_the_cues_is_named(tmp_path, content, cause):
    with pytest.raises(UsageError, match=cause):
        cues_of(tmp_path, content)


def test_a_ramp_blends_within_a_network_and_cross_fades_between_two(tmp_path):
    cues = cues_of(
        tmp_path, "time,style,strength,change\n1,udnie,1\n3,great-wave,0,ramp\n5,monet,1,ramp"
    )
    [(blended, share)] = mix_at(cues, 1.5)
    ends = [cue.mix[0][0].style.vector for cue in cues[1:3]]
    assert (share, blended.controls.strength) == (1, 0.75)
    assert np.allclose(blended.style.vector, 0.75 * ends[0] + 0.25 * ends[1], atol=1e-6)
    assert summary(mix_at(cues, 0.96)) == [("mosaic", 1, None, 1)]
    assert summary(mix_at(cues, 4)) == [("great-wave", 0, None, 0.5), ("monet", 1, None, 0.5)]
    assert summary(mix_at(cues, 99)) == [("monet", 1, None, 1)]


def test_styles_of_different_networks_blend():
    one, other, both = (
        Stylizer(x, **QUICK)(scene()) for x in ("udnie", "pastel", "udnie:3,pastel:1")
    )
    assert gap(both, 0.75 * one + 0.25 * other) < 0.5


def test_cues_change_on_their_frame_and_a_stopped_job_goes_on_exactly(clip, tmp_path, monkeypatch):
    rows = "time,style,strength,change\n0,udnie,0\n2f,udnie,1\n4f,mosaic\n9f,pastel,,ramp"
    (cues := tmp_path / "cues.csv").write_text(rows)

    def render(name):
        report = streamer.stylize(clip, tmp_path / name, cues=cues, crf=0, **QUICK)
        return report, read_rgb(report.output)

    _, whole = render("whole.mkv")
    changes = [gap(a, b) for a, b in zip(whole, read_rgb(clip), strict=True)]
    assert max(changes[:2]) < 1 < 10 < changes[2]
    with monkeypatch.context() as patch, pytest.raises(StreamerError):
        fill_the_disk_after(7, patch, segment_frames=3)
        render("continued.mkv")
    cues.write_text(rows.replace("mosaic", "udnie"))
    with pytest.raises(UsageError, match="differs in --cues"):
        render("continued.mkv")
    cues.write_text(rows)
    report, continued = render("continued.mkv")
    assert report.resumed_frames == 6
    assert np.array_equal(continued, whole)


def test_each_shot_gets_a_row_that_takes_effect_on_its_first_frame(tmp_path, capsys):
    with av.open(tmp_path / "shots.mkv", "w") as film:
        stream = film.add_stream("libx264", NTSC, width=320, height=180)
        for number in range(40):
            rgb = scene(number)[:: -1 if 13 <= number < 29 else 1]
            film.mux(stream.encode(av.VideoFrame.from_ndarray(rgb.copy())))
        film.mux(stream.encode(None))
    call_streamer("shots", tmp_path / "shots.mkv")
    cues = cues_of(tmp_path, capsys.readouterr().out)
    assert [round(cue.seconds * NTSC) for cue in cues] == [0, 13, 29]


@pytest.fixture
def mask(tmp_path):
    return save(tmp_path / "mask.png", np.broadcast_to((np.arange(320) < 160) * 255, (180, 320)))


def first_rgba(path):
    if path.suffix == ".png":
        return np.asarray(Image.open(str(path).replace("%d", "1")).convert("RGBA"))
    with av.open(path) as video:
        return next(video.decode(video=0)).to_ndarray(format="rgba")


@pytest.mark.parametrize("name", ["a.mov", "%d.png", "one.png", "still.png"])
def test_the_region_becomes_the_alpha_of_a_frame_that_is_all_painted(clip, mask, tmp_path, name):
    source = save(tmp_path / "in.png", scene()) if name == "still.png" else clip
    options = {"codec": "prores"} if name == "a.mov" else {}
    options |= {"duration": "2f"} if name in ("a.mov", "%d.png") else {}
    streamer.stylize(source, tmp_path / name, only=mask, alpha=True, **options, **QUICK)
    rgba = first_rgba(tmp_path / name)
    assert (rgba[:, :140, 3].min(), rgba[:, 162:, 3].max()) == (255, 0)
    assert gap(rgba[:, 162:, :3], scene()[:, 162:]) > 15


@pytest.mark.parametrize("engine", ["torch", pytest.param("openvino", marks=pytest.mark.slow)])
def test_a_matte_is_white_and_black_however_dark_the_scene(tmp_path, engine):
    source = save(tmp_path / "dim.png", scene(0, 720, 720) // 2)

    def matte(only):
        options = {"only": only, "matte": True, "engine": engine, "brush": 2}
        return first_rgba(streamer.stylize(source, tmp_path / f"{only}.png", **options).output)

    person, rest = matte("person")[..., :3], matte("background")[..., :3]
    assert (person[150:180, 300:330].min(), person[:200, 500:].max()) == (255, 0)
    assert gap(person, 255 - rest) < 0.1


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("a.mp4", {"only": "person", "alpha": True}, "h264 has no alpha"),
        ("a.jpg", {"only": "person", "alpha": True}, "can have no alpha"),
        ("a.mov", {"matte": True}, "needs --only"),
        ("a.png", {"cluster": "tcp://127.0.0.1:1"}, "not for one picture"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(clip, tmp_path, name, options, cause):
    with pytest.raises(UsageError, match=cause):
        streamer.stylize(clip, tmp_path / name, **options)


def test_a_cue_may_have_exponents_but_no_comma_that_could_mark_thousands(tmp_path):
    _, cue = cues_of(tmp_path, "time,strength\n0E+00,1\n1.5E+01,5e-1")
    assert (cue.seconds, cue.mix[0][0].controls.strength) == (15, 0.5)
    assert cues_of(tmp_path, "time;style\n1,250;udnie")[1].seconds == 1.25
    with pytest.raises(UsageError, match=r"row 2: 1,250 could be 1250 or 1\.250"):
        cues_of(tmp_path, 'time,style\n"1,250",udnie')


@pytest.mark.parametrize("source", ["in", "in/a.jpg"])
def test_a_jpeg_becomes_a_png_to_keep_its_alpha(mask, tmp_path, source):
    (tmp_path / "in").mkdir()
    save(tmp_path / "in/a.jpg", scene())
    streamer.stylize(tmp_path / source, f"{tmp_path}/out/", only=mask, alpha=True, **QUICK)
    assert first_rgba(tmp_path / "out/a.png")[:, 162:, 3].max() == 0
