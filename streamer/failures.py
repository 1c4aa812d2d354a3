"""Turning the libraries' errors into one line that names the file and the cause."""

from collections.abc import Iterator
from contextlib import contextmanager

import av

from engines.errors import StreamerError


@contextmanager
def explained(action: str) -> Iterator[None]:
    try:
        yield
    except (av.InvalidDataError, av.EOFError) as error:
        raise StreamerError(f"{action}: not a video or picture, or damaged or cut short") from error
    except (OSError, av.FFmpegError) as error:
        raise StreamerError(f"{action}: {error.strerror or error}") from error
