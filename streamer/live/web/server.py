"""Serving the page from a thread."""

import mimetypes
import os
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import quote

import uvicorn

from engines.errors import UsageError
from streamer.failures import explained
from streamer.live.session import LiveSession
from streamer.live.web.api import make_app
from streamer.live.web.guard import Guard, is_loopback

USUAL_PORT = 8765
MAX_UPLOAD_BYTES = 4 * 2**20
SHORTEST_TOKEN = 16


def _listen(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    if port is None:
        with suppress(OSError):
            return socket.create_server((host, USUAL_PORT), family=family)
    with explained(f"cannot listen on {host}, port {port or 0}"):
        return socket.create_server((host, port or 0), family=family)


class Server:
    """Takes its port at once, so that a busy one is reported before the camera is opened."""

    def __init__(self, host: str, port: int | None) -> None:
        self._token = chosen = os.environ.get("STREAMER_TOKEN") or None
        if chosen and len(chosen) < SHORTEST_TOKEN:
            raise UsageError(f"STREAMER_TOKEN must have at least {SHORTEST_TOKEN} characters")
        self._socket = _listen(host, port)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        bound, port = self._socket.getsockname()[:2]
        if not is_loopback(bound):
            self._token = chosen or secrets.token_urlsafe(24)
        name = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(bound, bound)
        address = f"http://{f'[{name}]' if ':' in name else name}:{port}/"
        # A fragment is sent to no server, proxy or log.
        self.url = f"{address}#token={quote(self._token, safe='')}" if self._token else address
        self.shown_url = f"{address}#token=YOUR_TOKEN" if chosen else self.url

    @contextmanager
    def serving(self, session: LiveSession) -> Iterator[None]:
        mimetypes.add_type("text/javascript", ".js")  # Windows may say otherwise, and modules care
        config = uvicorn.Config(
            Guard(make_app(session), self._token),
            lifespan="off",
            log_config=None,
            log_level="error",  # the lower levels quote addresses, with their tokens
            access_log=False,
            proxy_headers=False,
            ws_max_size=MAX_UPLOAD_BYTES,
            ws_per_message_deflate=False,
            timeout_graceful_shutdown=1,
        )
        config.load()
        server = uvicorn.Server(config)
        thread = threading.Thread(
            target=server.run, args=[[self._socket]], name="page", daemon=True
        )
        thread.start()
        try:
            yield
        finally:
            server.should_exit = True
            thread.join(2)
