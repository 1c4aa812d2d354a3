"""A thread that keeps one connection going, and says what is wrong while it cannot."""

import logging
import threading
import time
from abc import ABC, abstractmethod

from streamer.failures import cause_of

log = logging.getLogger(__name__)

FIRST_WAIT_SECONDS, LONGEST_WAIT_SECONDS = 0.5, 8.0


class Worker(ABC):
    """With `retries`, it connects again after each failure."""

    def __init__(self, label: str, *, retries: bool) -> None:
        self.label, self._retries = label, retries
        self.problem: str | None = None
        self._stopping = threading.Event()
        # A daemon, because a device or a pipe can block for ever.
        self._thread = threading.Thread(target=self._keep_going, name=label, daemon=True)

    @abstractmethod
    def _connect_and_work(self) -> None:
        """Until `_stopping` is set, or there is no more to do for now."""

    @property
    def running(self) -> bool:
        return self._thread.is_alive()

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()

    def join(self, timeout: float) -> None:
        if self.running:
            self._thread.join(timeout)

    def _works(self) -> None:
        if self.problem:
            log.warning("%s: working again", self.label)
        self.problem = None

    def _keep_going(self) -> None:
        wait = FIRST_WAIT_SECONDS
        while not self._stopping.is_set():
            started = time.monotonic()
            try:
                self._connect_and_work()
            except Exception as error:
                if (problem := cause_of(error)) != self.problem:
                    log.warning("%s: %s%s", self.label, problem, "; retrying" * self._retries)
                self.problem = problem
                if not self._retries:
                    return
                if time.monotonic() - started > LONGEST_WAIT_SECONDS:
                    wait = FIRST_WAIT_SECONDS
                self._stopping.wait(wait)
                wait = min(2 * wait, LONGEST_WAIT_SECONDS)
