"""Shows on a terminal what a long export is doing."""

import contextlib
import sys
import threading
import time
from collections.abc import Callable, Iterator

_QUIET_SECONDS, _REFRESH_SECONDS = 3.0, 0.5
_CLEAR_LINE = "\r\x1b[K"


@contextlib.contextmanager
def stages() -> Iterator[Callable[[str], None]]:
    """Yields a function that names the next stage. The line is erased at the end."""
    named, started, done = ["tracing the model"], time.monotonic(), threading.Event()

    def show() -> None:
        if done.wait(_QUIET_SECONDS):
            return
        while not done.is_set():
            line = f"tf_roiops: {named[-1]} ({time.monotonic() - started:.0f} s)"
            print(_CLEAR_LINE + line, end="", file=sys.stderr, flush=True)
            done.wait(_REFRESH_SECONDS)
        print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)

    thread = threading.Thread(target=show, daemon=True)
    if sys.stderr and sys.stderr.isatty():
        thread.start()
    try:
        yield named.append
    finally:
        done.set()
        if thread.is_alive():
            thread.join()
