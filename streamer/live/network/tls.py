"""Checking servers' certificates, which FFmpeg does only where it is told to."""

import errno
import re
import ssl
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from http.client import HTTPException
from io import BytesIO
from urllib.parse import urljoin, urlsplit
from urllib.request import urlopen

import av
import certifi
from av.container import InputContainer

from engines.errors import StreamerError

SECURE_SCHEMES = ("rtmps://", "rtsps://", "https://")
PLAYLIST_FORMATS = {"hls", "dash", "imf", "concat"}  # these open further URLs
PLAYLIST_ENTRY = rb'(?m)(?<=URI=")[^"]+|^[^#\s]\S*'
LARGEST_SEGMENT_BYTES = 2**28

# Which of these options a stream takes is known only once its protocol has been agreed.
warnings.filterwarnings("ignore", category=av.UnusedOptionWarning, module=__name__)


def _roots() -> str:
    """`SSL_CERT_FILE`, or the system's. FFmpeg's own idea of them is that of its build machine."""
    return ssl.get_default_verify_paths().cafile or certifi.where()


def tls_options() -> dict[str, str]:
    """FFmpeg's options for verifying a certificate against the trusted roots."""
    return {"tls_verify": "1", "ca_file": _roots()}


@contextmanager
def tls_causes(url: str) -> Iterator[None]:
    """FFmpeg has one error for all that can go wrong in a handshake."""
    try:
        yield
    except OSError as error:
        if error.errno != errno.EIO or not url.startswith(SECURE_SCHEMES):
            raise
        raise StreamerError(
            "no secure connection: its certificate is not trusted, or it cannot be reached"
        ) from error


def _open_playlist(url: str, options: dict[str, str], timeout: float) -> InputContainer:
    """FFmpeg's HLS reader drops the TLS options, so each file is fetched for it."""

    @cache
    def redirected(playlist: str) -> bytes:
        context = ssl.create_default_context(cafile=_roots())
        # With a password in it, urllib cannot open it, and FFmpeg would not send that elsewhere.
        if not urlsplit(playlist).username:
            with (
                suppress(OSError, HTTPException),
                urlopen(playlist, timeout=timeout, context=context) as answer,
            ):
                playlist = answer.url
        return playlist.encode()

    def fetch(part: str, _: int, own: dict[str, str]) -> BytesIO:
        content = BytesIO()
        with av.open(part, format="data", container_options=own | options, timeout=timeout) as raw:
            for packet in raw.demux():
                if content.write(packet) and content.tell() > LARGEST_SEGMENT_BYTES:
                    raise StreamerError("a segment of it is over 256 MiB")
        if (whole := content.getvalue()).startswith(b"#EXTM3U"):
            whole = re.sub(PLAYLIST_ENTRY, lambda m: urljoin(redirected(part), m[0]), whole)
        return BytesIO(whole)

    hls = options | {"http_persistent": "0", "http_multiple": "0"}
    return av.open(url, format="hls", container_options=hls, io_open=fetch)


def open_url(url: str, options: dict[str, str], timeout: float) -> InputContainer:
    """A stream, with its certificates verified. `timeout` is in seconds.

    The parts that an http:// playlist names are not verified.
    """
    options = options | tls_options()
    https, first = url.startswith("https://"), dict(options)
    if https:
        first["format_whitelist"] = ",".join(av.formats_available - PLAYLIST_FORMATS)
    with tls_causes(url):
        try:
            return av.open(url, container_options=first, timeout=timeout)
        except av.ArgumentError:  # a format that is not on the list
            if not https:
                raise
        return _open_playlist(url, options, timeout)
