"""Turning the libraries' errors into one line that names the file and the cause."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import av

from engines.errors import StreamerError


@contextmanager
def explained(action: str, *, names_file: bool = False) -> Iterator[None]:
    """Raise a file's or FFmpeg's error again as one line: the `action`, and then the cause."""
    try:
        yield
    except (OSError, av.FFmpegError) as error:
        file = f" {error.filename}" if names_file else ""
        raise StreamerError(f"{action}{file}: {cause_of(error)}") from error


def without_secrets(text: str) -> str:
    """Each URL cut down to its scheme and host: a key or a password can be anywhere else."""
    return re.sub(r"(\w+://)(?:\S*@)?([\w.\[\]:-]*)\S*", r"\1\2", text.strip())


def cause_of(error: Exception) -> str:
    """One line that is safe to log. FFmpeg's own text would quote the URL."""
    if isinstance(error, av.ExitError):  # how PyAV's timeout shows
        return "it does not answer"
    if isinstance(error, av.InvalidDataError | av.EOFError):
        return "not a video or picture, or damaged or cut short"
    text = getattr(error, "strerror", None) or str(error) or type(error).__name__
    return without_secrets(text).splitlines()[0]
