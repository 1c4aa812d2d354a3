import os

import pytest
from hypothesis import settings
from media import write_clip

from engines.catalogue import find_style

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def engine_cache(tmp_path_factory):
    os.environ["STREAMER_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def style():
    return find_style("starry-night")


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    return write_clip(tmp_path_factory.mktemp("clips") / "clip.mp4", sound="aac")


@pytest.fixture(scope="session")
def long_clip(tmp_path_factory):
    path = tmp_path_factory.mktemp("clips") / "long.mp4"
    return write_clip(path, times_ms=range(0, 60_000, 40), sound="aac")
