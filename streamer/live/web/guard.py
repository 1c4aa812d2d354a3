"""Keeping other web sites and other machines away from the camera."""

import ipaddress
import secrets
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY_BYTES = 16 * 1024
PAINTINGS_PATH, MAX_PAINTING_BYTES = "/api/paintings", 64 * 2**20
DOODLE_PATH, ACTIONS_PATH = "/api/doodle", "/api/do/"
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'; base-uri 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def is_loopback(host: str) -> bool:
    """Whether this name or address can only mean this machine."""
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host.lower() == "localhost"


class Guard:
    """The page's own files hold no secret, so only /api needs the token."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    def _refusal(self, request: HTTPConnection) -> tuple[int, str] | None:
        headers, host = request.headers, request.headers.get("host", "")
        # Another site can point its own name at this machine, but cannot change the Host sent.
        if not self._token and not is_loopback(urlsplit(f"//{host}").hostname or ""):
            return 403, "this server answers only to localhost"
        if "origin" in headers and urlsplit(headers["origin"]).netloc != host:
            return 403, "other sites may not use this server"
        if not request.scope["path"].startswith("/api"):
            return None
        referrer = urlsplit(headers.get("referer", f"//{host}")).netloc  # for older browsers
        if headers.get("sec-fetch-site", "none") not in ("none", "same-origin") or (
            referrer != host and request.scope["path"].startswith(ACTIONS_PATH)
        ):
            return 403, "other sites may not use this server"
        if "sec-purpose" in headers:  # an address bar loads what it expects to be asked for
            return 403, "this address is not to be loaded ahead"
        given = headers.get("authorization", "").removeprefix("Bearer ")
        given = given or request.query_params.get("token", "")  # a WebSocket can send no header
        if self._token and not secrets.compare_digest(given.encode(), self._token.encode()):
            return 401, "this server needs its token: open the address that it printed"
        limit = (
            MAX_PAINTING_BYTES
            if request.scope["path"] in (PAINTINGS_PATH, DOODLE_PATH)
            else MAX_BODY_BYTES
        )
        if "transfer-encoding" in headers:
            return 413, "a request must state its length"
        if int(headers.get("content-length", 0)) > limit:
            size = f"{limit >> 20} MB" if limit >> 20 else f"{limit >> 10} KB"
            return 413, f"that is too large: the limit is {size}"
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        try:
            refusal = self._refusal(HTTPConnection(scope))
        except ValueError:
            refusal = 400, "the request's headers are malformed"
        if refusal is None:
            await self._app(scope, receive, send_with_headers)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await JSONResponse({"detail": refusal[1]}, refusal[0])(
                scope, receive, send_with_headers
            )
