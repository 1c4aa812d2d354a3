"""The studio in Chromium, its HTTP API, and who is kept out."""

import io
import os
import re
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from live_session import decode, eventually, live
from media import gap, read_frames, scene
from PIL import Image
from playwright.sync_api import expect
from studio import DROP, painted, shown
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from engines.styles.catalogue import built_in_styles
from streamer.live.inputs.devices import list_devices


@pytest.mark.skipif(bool(list_devices("video")), reason="this machine has a camera")
def test_with_no_camera_the_page_offers_its_own_and_the_demo(page, tmp_path, monkeypatch):
    monkeypatch.setenv("BROWSER", f"sh -c 'echo %s > {tmp_path}/opened'")
    with live() as session:
        assert "no camera was found" in session.log
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(session.url)
        expect(page.get_by_text("No camera was found")).to_be_visible()
        page.get_by_role("button", name="Use this browser's camera").click()
        expect(page.locator("#offer")).to_be_hidden()
        wanted = painted("starry-night", scene()[::-1])
        eventually(lambda: gap(shown(page), wanted) < 15)
        assert all(url.startswith((session.url, "blob:")) for url in requests)

        assert (tmp_path / "opened").read_text().strip() == session.url

        page.get_by_role("combobox", name="Source", exact=True).select_option("demo")
        eventually(lambda: page.evaluate("localStorage.length") == 0)
        session.paints(5)
        assert session.ask("state")["source"] == "demo"


def test_every_control_works_by_keyboard_and_is_remembered(page, still, tmp_path):
    def look():
        page.wait_for_timeout(20)  # lets the page run
        return session.ask("state")["look"]

    with live(still, "--recordings", tmp_path / "films") as session:
        page.goto(session.url)
        expect(page.locator("#fps")).to_have_text(re.compile(r"[1-9]\d*"))
        loaded = "[...document.images].filter(i => i.naturalWidth).length"
        eventually(lambda: page.evaluate(loaded) == len(built_in_styles()))
        for _ in ("Live", "Doodle", "the styles"):
            page.keyboard.press("Tab")
        page.keyboard.press("ArrowRight")
        page.keyboard.press("]")
        eventually(lambda: look()["style"] == "udnie")
        eventually(lambda: gap(shown(page), painted("udnie", scene())) < 10)

        page.get_by_label("Before and after").fill("0.5")
        eventually(lambda: gap(shown(page)[:, :150], scene()[:, :150]) < 8)
        assert gap(session.snapshot()[:, :150], scene()[:, :150]) > 15
        page.keyboard.press("m")
        eventually(lambda: gap(shown(page)[:, :150], scene()[:, :169:-1]) < 8)

        page.get_by_role("slider", name="Strength").press("ArrowLeft")
        page.get_by_role("slider", name="Smoothing").press("End")
        page.get_by_label("Keep colours").press("Space")
        page.get_by_label("Blend with").select_option("mosaic")
        wanted = {"strength": 0.99, "smoothing": 1, "keep_colors": True, "blend_with": "mosaic"}
        eventually(lambda: look().items() >= wanted.items())

        page.get_by_label("Preset name").press_sequentially("<b>rms/..</b>\n")
        preset = page.get_by_role("button", name="<b>rms/..</b>", exact=True)
        preset.focus()
        saved = look()
        page.keyboard.press("[")
        eventually(lambda: look() != saved)
        page.keyboard.press("Enter")
        eventually(lambda: look() == saved)

        with page.expect_download() as download:
            page.keyboard.press("s")
        assert decode(Path(download.value.path()).read_bytes()).shape == (180, 320, 3)
        page.keyboard.press("r")
        expect(page.locator("#record")).to_have_attribute("aria-pressed", "true")
        session.paints(20)
        page.keyboard.press("r")
        with page.expect_download() as download:
            page.get_by_text("Download the last recording").click()
        [film] = (tmp_path / "films").iterdir()
        assert len(read_frames(download.value.path())) == len(read_frames(film)) >= 15

    with live(still, "--no-mirror") as session:
        assert look() == saved | {"mirror": False, "split": 0}
        page.goto(session.url)
        page.get_by_role("button", name="Delete <b>rms/..</b>").click()
        expect(preset).to_be_hidden()


def test_the_bare_view_is_never_split_and_the_studio_fits_a_phone(page, still):
    with live(still, "--style", "udnie:1,mosaic:1") as session:
        session.ask("look", "PATCH", {"split": 1})
        page.goto(session.url + "bare")
        eventually(lambda: gap(shown(page), painted("udnie,mosaic", scene())) < 12)
        page.set_viewport_size({"width": 360, "height": 740})
        page.goto(session.url)
        expect(page.get_by_role("radio")).to_have_count(len(built_in_styles()) + 1)
        assert page.evaluate("document.documentElement.scrollWidth") == 360


FROM_ANOTHER_SITE = """async (url) => {
    const fails = (start) => new Promise((done) => {
        const works = () => done(false);
        Object.assign(start(), { onerror: () => done(true), onload: works, onopen: works });
    });
    const body = JSON.stringify({ strength: 0 });
    const headers = { "Content-Type": "application/json" };
    return Promise.all([
        fails(() => new WebSocket(url.replace("http", "ws") + "api/picture")),
        fails(() => new WebSocket(url.replace("http", "ws") + "api/camera")),
        fails(() => Object.assign(new Image(), { src: url + "api/snapshot" })),
        fetch(url + "api/state").then(() => false, () => true),
        fetch(url + "api/look", { method: "PATCH", headers, body }).then(() => false, () => true),
    ]);
}"""


def test_another_site_can_neither_see_nor_change_anything(page, still, tmp_path):
    class Site(SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=tmp_path)

    with live(still) as session, ThreadingHTTPServer(("127.0.0.1", 0), Site) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        (tmp_path / "index.html").write_text(f'<iframe src="{session.url}bare"></iframe>')
        page.goto(f"http://127.0.0.1:{site.server_port}/")
        assert page.evaluate(FROM_ANOTHER_SITE, session.url) == [True] * 5
        assert page.frames[1].locator("canvas#picture").count() == 0
        page.goto(session.url)
        assert page.evaluate(FROM_ANOTHER_SITE, session.url) == [False] * 5
        site.shutdown()
        for host in "rebound.example", "127.0.0.1.example", "[":
            assert session.fetch("api/snapshot", Host=host)[0] in (400, 403)
        assert session.fetch("api/snapshot", Host="localhost:9000")[0] == 200  # an SSH tunnel


def test_a_token_is_needed_once_it_is_set_and_is_never_logged(page, still, monkeypatch):
    monkeypatch.setenv("STREAMER_TOKEN", token := "a long token + more/&#")
    with live(still) as session:
        assert session.fetch("api/snapshot")[0] == 401
        assert session.fetch("api/snapshot", Authorization="Bearer wrong")[0] == 401
        assert session.fetch("api/snapshot", Authorization=f"Bearer {token}")[0] == 200
        with pytest.raises(InvalidStatus):
            connect(session.socket_url + "picture?token=%C3%A9", proxy=None)
        page.goto(session.url)
        expect(page.get_by_text("needs its token")).to_be_visible()
        page.goto(session.url + "#token=a+long+token+%2B+more%2F%26%23")
        expect(page.get_by_role("radio")).to_have_count(len(built_in_styles()))
        eventually(lambda: gap(shown(page), painted("starry-night", scene())) < 15)
        assert "more" not in session.log


def test_the_api_refuses_files_nonsense_and_large_uploads(still):
    style_file = str(Path(__file__).parent / "formats" / "style-1.safetensors")
    with live(still) as session:
        for change in {"style": style_file}, {"strength": 2}, {"blend": "nan"}, {"colour": 1}, []:
            assert session.fetch("api/look", "PATCH", change)[0] == 422
        assert session.fetch("api/source", "PUT", {"name": str(still)})[0] == 422
        assert session.fetch("api/look", "PATCH", {"style": "x" * 20_000})[0] == 413
        assert session.fetch("%2e%2e/api.py")[0] == 404
        assert session.ask("state")["look"]["style"] == "starry-night"

        session.ask("look", "PATCH", {"strength": 0})
        session.ask("source", "PUT", {"name": "page"})
        with connect(session.socket_url + "camera", proxy=None) as camera:
            for size, level in (None, 0), ((9000, 9000), 0), ((90, 160), 80), ((641, 361), 200):
                jpeg = io.BytesIO(b"not a picture")
                if size:
                    Image.new("L", size, level).save(jpeg, "JPEG")
                camera.send(jpeg.getvalue())
                camera.recv()
                if level:
                    eventually(lambda level=level: gap(session.snapshot(), level) < 2)
            with pytest.raises(ConnectionClosed):
                camera.send(os.urandom(5 * 2**20))
                camera.recv()


def test_a_viewer_that_does_not_answer_gets_no_backlog(still):
    with live(still) as session, connect(session.socket_url + "picture", proxy=None) as viewer:
        session.paints(20)
        for _ in range(2):
            viewer.recv(5)
        with pytest.raises(TimeoutError):
            viewer.recv(0.3)
        viewer.send("")
        assert decode(viewer.recv(5)).shape == (180, 320, 3)
        assert [style["name"] for style in session.ask("styles")] == list(built_in_styles())


@pytest.mark.slow
def test_a_dropped_painting_becomes_the_style(page, still, tmp_path):
    def colour():
        page.wait_for_timeout(20)  # lets the page run
        return np.argmax(session.snapshot().mean((0, 1)))

    for name, tint in (("<i>green.png", (0, 150, 0)), ("udnie.jpg", (150, 0, 0))):
        # Upside down, or it would be taken for a repainted snapshot.
        Image.fromarray((scene()[::-1] // 3 + tint).astype(np.uint8)).save(tmp_path / name)
    with live(still) as session:
        session.ask("look", "PATCH", {"blend_with": "mosaic"})
        page.goto(session.url)
        expect(page.locator("#fps")).to_have_text(re.compile(r"[1-9]\d*"))
        page.evaluate(DROP, ["<i>green.png", list((tmp_path / "<i>green.png").read_bytes())])
        expect(page.get_by_role("radio", name="<i>green")).to_be_checked()
        eventually(lambda: colour() == 1)

        page.locator("#painting-file").set_input_files(tmp_path / "udnie.jpg")
        expect(page.get_by_role("radio", name="udnie (yours)")).to_be_checked()
        eventually(lambda: colour() == 0)
        expect(page.locator("[name=blend_with] [value=mosaic]")).to_be_disabled()
        page.get_by_label("Blend with").select_option("<i>green")
        page.get_by_role("slider", name="Blend").fill("0.9")
        eventually(lambda: colour() == 1)

        page.evaluate(DROP, ["notes.txt", list(b"words")])
        expect(page.get_by_role("status")).to_contain_text("not a picture")


def test_a_repainted_snapshot_is_learnt_from(page, still):
    with live(still) as session:
        page.goto(session.url)
        session.paints(2)
        with page.expect_download() as download:
            page.get_by_role("button", name="repaint a snapshot").click()
        original = Image.open(download.value.path())
        assert gap(original, scene()) < 8
        Image.fromarray(255 - np.asarray(original)).save(file := io.BytesIO(), "jpeg")
        page.evaluate(DROP, ["mine.jpg", list(file.getvalue())])
        expect(page.get_by_role("status")).to_contain_text("Learning from your repainting")
        assert session.stop() == 130


@pytest.mark.slow
def test_the_page_chooses_a_region_and_a_style_for_the_rest(page, still):
    def corner():
        page.wait_for_timeout(20)
        return session.snapshot()[5:60, 250:]

    with live(still, "--only", "person") as session:
        eventually(lambda: gap(corner(), scene()[5:60, 250:]) < 5)
        assert gap(session.snapshot(), scene()) > 10
        page.goto(session.url)
        page.get_by_label("The rest").select_option("udnie")
        wanted = painted("udnie", scene())[5:60, 250:]
        eventually(lambda: gap(corner(), wanted) < 8, 90)  # two styles need an engine of their own
        assert session.fetch("api/look", "PATCH", {"only": str(still)})[0] == 422
