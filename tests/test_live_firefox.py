"""The studio's main tasks in Firefox, by Selenium: Playwright can drive only its own build."""

import shutil

import numpy as np
import pytest
from live_session import eventually, live
from media import free_port, save, scene
from PIL import Image
from selenium import webdriver

pytestmark = pytest.mark.slow


@pytest.fixture
def firefox():
    if not (shutil.which("firefox") and (driver := shutil.which("geckodriver"))):
        pytest.skip("Firefox and geckodriver are not both installed")
    options = webdriver.FirefoxOptions()
    options.add_argument("--headless")
    for name in "media.navigator.streams.fake", "media.navigator.permission.disabled":
        options.set_preference(name, True)
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as browser:
        browser.implicitly_wait(30)
        browser.set_window_size(1280, 1000)
        yield browser


def test_the_camera_a_painting_and_a_preset_outlast_the_server(firefox, tmp_path):
    def find(selector):
        return firefox.find_element("css selector", selector)

    def click(words):
        firefox.find_element("xpath", f'//button[.="{words}"][not(ancestor::*[@hidden])]').click()

    def shown_channel():
        (tmp_path / "shown.png").write_bytes(find("#picture").screenshot_as_png)
        return np.asarray(Image.open(tmp_path / "shown.png").convert("RGB")).mean((0, 1)).argmax()

    options = f"--port={free_port()}", "--recordings", tmp_path
    with live("demo", *options) as session:
        firefox.get(session.url)
        find("#source [value=page]").click()
        find("#painting-file").send_keys(
            str(save(tmp_path / "red.png", scene() // 3 + (150, 0, 0)))
        )
        find("[name=style][value=red]:checked")
        find("#preset-name").send_keys("calls")
        click("Save")
        find("[aria-label='Delete calls']").click()
        click("Undo")
        find("[aria-label='Delete calls']")
        click("Record")
        find("#record[aria-pressed=true]")
    eventually(lambda: "The server has stopped. What was recorded is in" in find("#notice").text)

    with live(*options) as session:
        session.paints(10)  # which only the browser's camera can give it
        assert session.ask("state")["source"] == "page"
        session.ask("look", "PATCH", {"style": "starry-night"})
        click("calls")
        find("[name=style][value=red]:checked")
        eventually(lambda: shown_channel() == 0, 90)
