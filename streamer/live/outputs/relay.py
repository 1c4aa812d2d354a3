"""A `Muxer` in a process of its own.

PyAV holds the GIL while it connects, writes a header or closes, so a server or a pipe that does not
answer would freeze every other thread. The address travels by pipe, where `ps` cannot show it.
"""

import pickle
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from engines.errors import StreamerError
from streamer.failures import cause_of
from streamer.live.frames import Picture, Sound
from streamer.live.outputs.muxer import Address, Encoding, Muxer

CLOSING_SECONDS = 2


class Relay:
    """A `Writer` that hands each item to a child process."""

    def __init__(self, address: Address, encoding: Encoding, folder: Path | None = None) -> None:
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            cwd=folder,
            stdin=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C is ours to pass on, by closing its input
        )
        assert self._child.stdin and self._child.stderr
        self._requests, self._answers = self._child.stdin, self._child.stderr
        self._send((address, encoding))
        if answer := self._answers.readline().strip():  # an empty line says that it has connected
            self.abandon()
            raise StreamerError(answer.decode(errors="replace"))

    def _send(self, message: object) -> None:
        try:
            pickle.dump(message, self._requests, pickle.HIGHEST_PROTOCOL)
            self._requests.flush()
        except OSError as error:
            cause = self._answers.readline().strip().decode(errors="replace")
            raise StreamerError(cause or "its process has ended") from error

    def write(self, item: Picture | Sound) -> None:
        self._send(item)

    def close(self) -> None:
        with suppress(OSError, subprocess.TimeoutExpired):
            self._requests.close()
            self._child.wait(CLOSING_SECONDS)
        self.abandon()

    def kill(self) -> None:
        """From any thread, when a write is stuck."""
        self._child.kill()

    def abandon(self) -> None:
        self.kill()
        with suppress(OSError), self._child:  # closes the pipes, and waits
            pass


def _serve() -> None:
    requests = sys.stdin.buffer
    try:
        muxer = Muxer(*pickle.load(requests))
        print(file=sys.stderr, flush=True)
        while requests.peek(1):  # type: ignore[union-attr]
            muxer.write(pickle.load(requests))
        muxer.close()
    except Exception as error:
        print(cause_of(error), file=sys.stderr, flush=True)


if __name__ == "__main__":
    _serve()
