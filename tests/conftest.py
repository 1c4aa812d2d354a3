import os
import shutil

import pytest
from hypothesis import settings
from media import need, write_camera_film, write_clip
from playwright.sync_api import sync_playwright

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


@pytest.fixture(autouse=True)
def own_settings(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("STREAMER_CONFIG", str(tmp_path_factory.mktemp("config")))
    monkeypatch.setenv("STREAMER_MODELS", str(tmp_path_factory.mktemp("models")))
    monkeypatch.setenv("BROWSER", "true")
    monkeypatch.delenv("STREAMER_TOKEN", raising=False)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    found = need(shutil.which("chromium") or shutil.which("google-chrome"), "Chromium")
    film = write_camera_film(tmp_path_factory.mktemp("camera") / "camera.y4m")
    flags = [
        "--disable-quic",
        "--allow-file-access-from-files",
        "--use-fake-device-for-media-stream",
        "--use-fake-ui-for-media-stream",
        f"--use-file-for-fake-video-capture={film}",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found, args=flags)
