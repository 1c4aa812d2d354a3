"""The HTTP API, and the page that uses it."""

import asyncio
import threading
from collections.abc import Coroutine
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

from fastapi import Body, FastAPI, HTTPException, Request, Response, WebSocket, WebSocketDisconnect
from fastapi.responses import FileResponse, JSONResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles

from engines.errors import FULL_INSTALL, StreamerError, UsageError
from engines.styles.learned import SPADE, learned_style
from streamer.live.feed import SNAPSHOT_QUALITY, to_jpeg
from streamer.live.session import LiveSession
from streamer.live.web.guard import ACTIONS_PATH, DOODLE_PATH, MAX_PAINTING_BYTES, PAINTINGS_PATH

PAGE_FOLDER = Path(__file__).with_name("page")
UNANSWERED_PICTURES = 2  # more would queue up in the network, and add delay

State = dict[str, Any]


async def _until_closed(*jobs: Coroutine[Any, Any, None]) -> None:
    tasks = [asyncio.create_task(job) for job in jobs]
    try:
        with suppress(WebSocketDisconnect, RuntimeError):  # the second is a send after the close
            await next(asyncio.as_completed(tasks))
    finally:
        for task in tasks:
            task.cancel()


async def _show_pictures(session: LiveSession, socket: WebSocket, studio: bool) -> None:
    loop, newest = asyncio.get_running_loop(), asyncio.Queue[bytes](1)
    credit = asyncio.BoundedSemaphore(UNANSWERED_PICTURES)

    def replace_newest(jpeg: bytes) -> None:
        if newest.full():
            newest.get_nowait()
        newest.put_nowait(jpeg)

    def offer(jpeg: bytes) -> None:
        loop.call_soon_threadsafe(replace_newest, jpeg)

    async def send() -> None:
        while await credit.acquire():
            await socket.send_bytes(await newest.get())

    async def listen() -> None:
        while (await socket.receive())["type"] == "websocket.receive":
            with suppress(ValueError):
                credit.release()

    with session.feed.watched(offer, studio=studio):
        await _until_closed(send(), listen())


def make_app(session: LiveSession) -> FastAPI:
    """The routes of the API and the page, for one live session."""
    app = FastAPI(
        openapi_url=None,  # its pages of documentation load scripts from the internet
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    senders: list[WebSocket] = []

    @app.exception_handler(StreamerError)
    def explain(_: Request, error: StreamerError) -> Response:
        return JSONResponse({"detail": str(error)}, 422 if isinstance(error, UsageError) else 500)

    @app.get("/api/state")
    def state() -> State:
        return session.state() | {"largest_file_bytes": MAX_PAINTING_BYTES}

    @app.get("/api/styles")
    def styles() -> list[State]:
        return session.looks.menu.described()

    @app.post("/api/paintings/prepare", status_code=202)
    def prepare(name: str | None = None) -> None:
        threading.Thread(target=session.prepare, args=[name], name="compiler", daemon=True).start()

    @app.put(PAINTINGS_PATH)
    async def use_file(request: Request, name: str = "") -> State:
        await asyncio.to_thread(session.use_file, name, await request.body())
        return state()

    @app.patch(PAINTINGS_PATH)
    def rename_style(name: str, to: Annotated[str, Body(embed=True)]) -> State:
        session.looks.rename_style(name, to.strip())
        return state()

    @app.delete(PAINTINGS_PATH)
    def remove_style(name: str) -> State:
        session.looks.remove_style(name)
        return state()

    @app.post("/api/undo")
    def undo() -> State:
        session.looks.take_back()
        return state()

    @app.api_route(ACTIONS_PATH + "{action}", methods=["GET", "POST"])
    def act(action: str, name: str = "", on: bool | None = None) -> State:
        match action:
            case "preset":
                session.looks.use_preset(name)
            case "next" | "previous":
                session.looks.step_style(1 if action == "next" else -1)
            case "record":
                session.targets.record(not session.targets.recording if on is None else on)
            case "blank":
                session.blank = not session.blank if on is None else on
            case _:
                raise HTTPException(404, "choose preset, next, previous, record or blank")
        return state()

    @app.put("/api/virtual-camera")
    def use_virtual_camera(on: Annotated[bool, Body(embed=True)]) -> State:
        session.use_virtual_camera(on)
        return state()

    @app.get(DOODLE_PATH)
    def brushes() -> State:
        return learned_style(SPADE).network.settings["labels"]

    @app.put(DOODLE_PATH)
    async def doodle(request: Request) -> Response:
        def paint(sketch: bytes) -> bytes:
            if not find_spec("torch"):
                raise StreamerError(f"doodles need torch: {FULL_INSTALL}")
            from streamer.tools.doodles import doodle_jpeg  # late, as it needs torch

            return doodle_jpeg(sketch)

        return Response(
            await asyncio.to_thread(paint, await request.body()), media_type="image/jpeg"
        )

    @app.patch("/api/look")
    def change_look(changes: State) -> State:
        session.looks.change(changes)
        return state()

    @app.put("/api/presets")
    def save_preset(name: str) -> State:
        session.looks.set_preset(name, session.looks.present[0])
        return state()

    @app.delete("/api/presets")
    def delete_preset(name: str) -> State:
        session.looks.set_preset(name, None)
        return state()

    @app.put("/api/source")
    def switch_source(name: Annotated[str, Body(embed=True)]) -> State:
        session.switch_source(name)
        return state()

    @app.put("/api/recording")
    def record(on: Annotated[bool, Body(embed=True)]) -> State:
        session.targets.record(on)
        return state()

    @app.get("/api/recording")
    def last_recording() -> Response:
        targets = session.targets
        if (path := targets.last_recording) is None or targets.recording or not path.is_file():
            raise HTTPException(404, "there is no finished recording")
        return FileResponse(path, filename=path.name)

    @app.get("/api/snapshot")
    def snapshot(unpainted: bool = False) -> Response:
        planes = session.snapshot(unpainted=unpainted)
        return Response(to_jpeg(planes, SNAPSHOT_QUALITY), media_type="image/jpeg")

    @app.websocket("/api/picture")
    async def picture(socket: WebSocket, studio: bool = False) -> None:
        await socket.accept()
        await _show_pictures(session, socket, studio)

    @app.websocket("/api/camera")
    async def camera(socket: WebSocket) -> None:
        await socket.accept()
        senders.append(socket)

        async def receive() -> None:
            while jpeg := (await socket.receive()).get("bytes"):
                if socket is senders[-1] and session.source == "page":  # the newest page's alone
                    session.uploads.put(jpeg)
                await socket.send_text("")

        try:
            await _until_closed(receive())
        finally:
            senders.remove(socket)

    @app.get("/bare")
    def bare() -> Response:
        return FileResponse(PAGE_FOLDER / "bare.html")

    @app.get("/doodle.html")
    def doodle_tab() -> Response:
        return RedirectResponse("./?doodle")

    app.mount("/", StaticFiles(directory=PAGE_FOLDER, html=True))
    return app
