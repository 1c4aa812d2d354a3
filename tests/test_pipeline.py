import time
from fractions import Fraction
from functools import partial
from itertools import count, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamer.jobs.pipeline import QUEUE_FRAMES, run_pipeline
from streamer.media.clock import Clock


@given(st.lists(st.none() | st.integers(), max_size=40))
def test_every_item_arrives_in_order(items):
    received = []
    run_pipeline(items, partial(map, repr), received.append)
    assert received == list(map(repr, items))


@given(
    place=st.integers(0, 2),
    at=st.integers(0, 20),
    kind=st.sampled_from([OSError, KeyboardInterrupt]),
)
def test_an_error_anywhere_ends_an_endless_run(place, at, kind):
    def failing(item):
        if item == at:
            raise kind("the cause")
        return item

    capture, stage, sink = (failing if index == place else int for index in range(3))
    with pytest.raises(kind, match="the cause"):
        run_pipeline(map(capture, count()), partial(map, stage), sink)


def test_a_slow_sink_holds_the_source_back():
    read, leads = [], []

    def sink(item):
        time.sleep(0.005)
        leads.append(len(read) - item)

    run_pipeline((read.append(n) or n for n in range(50)), iter, sink)
    assert max(leads) <= 2 * QUEUE_FRAMES + 3


@given(st.lists(st.none() | st.integers(-5000, 5000)))
def test_timestamps_always_advance(stored):
    clock = Clock(Fraction(1, 1000), Fraction(0))
    assert all(a < b for a, b in pairwise(clock.place(stamp, 40) for stamp in stored))
