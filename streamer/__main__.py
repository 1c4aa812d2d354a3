"""The process round the `streamer` command: its signals, and its end."""

import _thread
import atexit
import gc
import os
import signal
import sys
import threading
import traceback
from contextlib import suppress
from types import FrameType

from engines.errors import INTERRUPTED

RETRY_SECONDS = 0.05


def _interrupt(number: int, frame: FrameType | None) -> None:
    """Raise KeyboardInterrupt, but not in an import, which libraries turn into other errors."""
    files = (caller.f_code.co_filename for caller, _ in traceback.walk_stack(frame))
    if not any(name.startswith("<frozen importlib") for name in files):
        raise KeyboardInterrupt
    threading.Timer(RETRY_SECONDS, _thread.interrupt_main, [number]).start()


def main() -> None:
    """Run the command, and exit with its status."""
    status = 1

    @atexit.register  # first, so that it runs after the libraries' own handlers
    def leave() -> None:
        gc.freeze()  # spares the last collection, which is much of a short job
        # Teardown aborts if a thread is still in native code, as one that compiles an engine is.
        if threading.active_count() > 1:
            for stream in sys.stdout, sys.stderr:
                with suppress(OSError, ValueError):
                    stream.flush()
            os._exit(status)

    stopping = [n for n in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(n) != signal.SIG_IGN]
    try:
        for number in stopping:
            signal.signal(number, _interrupt)
        # OpenVINO does without its converter if it cannot import it, which spares 50 ms.
        sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]
        gc.disable()  # imports make little garbage, and much to search through
        from streamer.cli.app import run

        gc.freeze()
        gc.enable()
        status = run()
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        status = INTERRUPTED
    finally:
        for number in stopping:
            signal.signal(number, signal.SIG_IGN)
    sys.exit(status)


if __name__ == "__main__":
    main()
