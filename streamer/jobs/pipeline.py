"""Capture thread, stylize stage and encoder thread, joined by bounded queues."""

import queue
import threading
from collections.abc import Callable, Iterable, Iterator

QUEUE_FRAMES = 3
POLL_SECONDS = 0.05


class _Stopped(Exception):
    """Another thread has ended the run."""


class _Channel[Item]:
    """A bounded queue on which no thread can be left waiting once `stop` is set."""

    def __init__(self, stop: threading.Event) -> None:
        self._stop = stop
        self._queue: queue.Queue[tuple[Item] | None] = queue.Queue(QUEUE_FRAMES)

    def send_all(self, items: Iterable[Item]) -> None:
        for item in items:
            self._put((item,))
        self._put(None)

    def _put(self, message: tuple[Item] | None) -> None:
        while not self._stop.is_set():
            try:
                return self._queue.put(message, timeout=POLL_SECONDS)
            except queue.Full:
                pass
        raise _Stopped

    def __iter__(self) -> Iterator[Item]:
        while not self._stop.is_set():
            try:
                message = self._queue.get(timeout=POLL_SECONDS)
            except queue.Empty:
                continue
            if message is None:
                return
            yield message[0]
        raise _Stopped


def run_pipeline[Captured, Painted](
    source: Iterable[Captured],
    stage: Callable[[Iterable[Captured]], Iterable[Painted]],
    sink: Callable[[Painted], None],
) -> None:
    """Pass every item through, in order, with `stage` on the calling thread.

    The first error in any of the three stops the others, and is raised once they have ended.
    """
    stop = threading.Event()
    captured, painted = _Channel[Captured](stop), _Channel[Painted](stop)
    errors: list[BaseException] = []

    def guarded(work: Callable[[], object]) -> None:
        try:
            work()
        except _Stopped:
            pass
        except BaseException as error:
            errors.append(error)
            stop.set()

    def start(name: str, work: Callable[[], None]) -> threading.Event:
        # An event, because a `Thread.join` that Ctrl-C interrupts takes the thread for ended.
        ended = threading.Event()

        def run() -> None:
            guarded(work)
            ended.set()

        threading.Thread(target=run, name=name).start()
        return ended

    def encode() -> None:
        for item in painted:
            sink(item)

    endings: list[threading.Event] = []

    def stylize() -> None:
        endings.append(start("capture", lambda: captured.send_all(source)))
        endings.append(start("encoder", encode))
        painted.send_all(stage(captured))

    guarded(stylize)
    # The caller is about to close what these threads use, so not even Ctrl-C may skip the wait.
    for ended in endings:
        while not ended.is_set():
            guarded(ended.wait)
    if errors:
        raise errors[0]
