from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from media import HEIGHT, WIDTH, gap, scene

from engines.layout import MAX_SIDE, Layout
from engines.runtimes.reference import EagerStream
from engines.temporal.analysis import Analyser
from engines.temporal.keyframes import LONGEST_RUN, TOLERATED_SURPRISE, Runs
from engines.temporal.noise import AdvectedNoise, make_noise
from streamer import Stylizer


def analyse(*frames):
    analyser = Analyser(Layout(WIDTH, HEIGHT, "rgb"))
    return [analyser(frame) for frame in frames]


@pytest.mark.parametrize("shift", [-5, 1, 8])
def test_flow_points_back_to_the_last_frame(shift):
    across, down = np.median(analyse(scene(), scene(shift))[1].flow[0], (1, 2))
    assert across * WIDTH / 2 == pytest.approx(shift, abs=0.3)
    assert down * HEIGHT / 2 == pytest.approx(0, abs=0.3)


def test_a_fade_from_black_is_no_cut():
    frames = [(scene() * level).astype(np.uint8) for level in np.linspace(0, 1, 50)]
    assert not any(motion.cut for motion in analyse(*frames)[1:])


def test_a_noisy_wall_does_not_swim():
    frames = np.random.default_rng(0).normal(128, 1, (10, HEIGHT, WIDTH)).astype(np.uint8)
    first, *_, last = analyse(*frames)
    assert np.abs(last.noise - first.noise).mean() < 0.05


@pytest.mark.parametrize("speed", [0.03, 0.3, 0.5, 2.2])
def test_noise_outlasts_a_long_pan(speed):
    noise, flow = AdvectedNoise(48, 48), np.full((48, 48, 2), speed, np.float32)
    spreads = [noise.move(flow).std() for _ in range(2000)]
    assert 0.7 < np.mean(spreads[1500:]) < 1.3


@given(seed=st.integers(0, 999), wildness=st.floats(0, 30))
def test_noise_stays_sound_under_any_flow(seed, wildness):
    random, noise = np.random.default_rng(seed), AdvectedNoise(40, 40)
    for _ in range(10):
        flow = random.normal(0, wildness, (40, 40, 2)).astype(np.float32)
        flow[20:] = 0  # where a running sum can round to below zero
        assert 0.5 < noise.move(flow).std() < 1.5


@given(width=st.integers(1, MAX_SIDE), height=st.integers(1, MAX_SIDE))
def test_every_shape_can_be_analysed_at_a_bounded_size(width, height):
    layout = Layout(width, height, "yuv420")
    rows, columns = layout.working_size
    assert rows % 8 == columns % 8 == 0
    assert 150_000 < rows * columns < 300_000
    analyser = Analyser(layout)
    assert [analyser(scene(shift)).flow.shape[2:] for shift in (0, 1)] == [layout.flow_size] * 2


def test_a_bare_wall_moves_with_the_camera_but_not_with_a_person():
    def with_wall(picture):
        picture[:, 200:] = 128
        return picture

    def person_at(left):
        picture = with_wall(scene())
        picture[40:, left : left + 70] = scene()[:140, 110:180]
        return picture

    def wall_shift(*frames):
        return np.median(analyse(*frames)[1].flow[0, 0, :, -60:]) * WIDTH / 2

    wall = with_wall(scene())
    assert wall_shift(wall, np.pad(wall, [(0, 0), (0, 3), (0, 0)], "edge")[:, 3:]) == pytest.approx(
        3, abs=0.5
    )
    assert wall_shift(person_at(120), person_at(123)) == 0


def painted_anew(frames, **options):
    """For each frame, whether the generator ran."""
    ran, call = [], EagerStream.__call__
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(EagerStream, "__call__", lambda s, i: ran.append("style" in i) or call(s, i))
        stylizer = Stylizer(engine="torch", brush=2, **options)
        return ran, [stylizer(frame) for frame in frames]


# Each frame of a run moves the paint once more, which softens it, so a longer run strays further.
@pytest.mark.parametrize(("run", "share"), [(2, 1 / 3), (LONGEST_RUN, 1 / 2)])
def test_paint_is_reused_in_a_pan_and_looks_the_same(monkeypatch, run, share):
    monkeypatch.setattr("engines.temporal.keyframes.LONGEST_RUN", run)
    frames = [scene(0, 338, 180)[:, shift : shift + 320] for shift in range(0, 18, 2)]
    ran, reusing = painted_anew(frames)
    assert ran == [True, *(number % run == 0 for number in range(8))]
    monkeypatch.setattr("streamer.session.REUSING_SMOOTHING", 2)
    anew, unsmoothed = painted_anew(frames)[1], painted_anew(frames, smoothing=0)[1]
    assert gap(reusing, anew) < gap(unsmoothed, anew) * share


def test_a_coat_of_paint_comes_in_even_steps():
    stylizer = Stylizer(engine="torch", brush=2)
    painted = [stylizer(scene())]
    # Other noise asks for other strokes, on a picture that has not changed.
    stylizer._session.analyser._noise.settle(1, make_noise(48, 84, np.random.default_rng(1)))
    painted += [stylizer(scene()) for _ in range(LONGEST_RUN)]
    steps = [gap(*pair) for pair in pairwise(painted)]
    assert 1 < max(steps) < 1.2 * min(steps)


def test_a_small_thing_that_the_flow_loses_is_painted_in_every_frame():
    def with_ball(left):
        frame = scene()
        frame[20:28, left : left + 8] = 255 - frame[20:28, left : left + 8] // 128 * 255
        return frame

    assert all(painted_anew([with_ball(left) for left in range(20, 300, 60)])[0])


def test_a_blink_in_a_calm_picture_is_painted():
    blink = scene()
    blink[60:66, 270:280] -= np.minimum(blink[60:66, 270:280], 16)
    assert painted_anew([scene(), scene(), scene(), blink])[0] == [True, True, False, True]


@pytest.mark.parametrize("frames_before", [1, 2, 3])
def test_another_style_shows_at_once_and_stays_wherever_a_run_is(frames_before):
    stylizer, wanted = Stylizer(brush=2), Stylizer("udnie", brush=2)(scene())
    for _ in range(frames_before):
        stylizer(scene())
    stylizer.change("udnie")
    assert max(gap(stylizer(scene()), wanted) for _ in range(6)) < 1


@given(st.lists(st.sampled_from([0, 0.004, 0.009, 0.015, 0.03, 1]), max_size=40))
def test_no_run_outlasts_its_plan_or_piles_up_surprises(surprises):
    runs, reused = Runs(), []
    for surprise in surprises:
        turn = runs.next_turn(surprise)
        reused = [*reused, surprise] if turn.reuses else []
        assert len(reused) < turn.run <= LONGEST_RUN
        assert sum(reused) < TOLERATED_SURPRISE


def test_paint_is_not_reused_for_a_surprise_or_without_smoothing():
    surprise = scene().copy()
    surprise[40:80, 40:80] = 255
    assert all(painted_anew([scene(), scene(), surprise])[0])
    assert all(painted_anew([scene()] * 3, smoothing=0.3)[0])
    assert all(painted_anew([scene()] * 3, quality="best")[0])
