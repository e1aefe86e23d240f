"""Runs converters and runtimes in another process, so that their crashes and logs stay there."""

import atexit
import contextlib
import os
import pickle
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

_Result = TypeVar("_Result")
# Starting takes seconds, so the process waits this long for another export before it is stopped.
_IDLE_SECONDS = 20


class WorkerError(Exception):
    """The called function raised an error, or its process died."""

    def __init__(self, summary: str, details: str) -> None:
        super().__init__(details)
        self.summary = summary


class _Process:
    def __init__(self) -> None:
        self.owner = os.getpid()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        # Anything may print, even while Python starts, so requests and replies go by a socket.
        ours, theirs = socket.socketpair()
        # The process must import what the caller does, and not what lies in the current folder.
        code = (
            f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import _serve; "
            f"_serve({theirs.fileno()})"
        )
        with ours, theirs:
            self._channel = _as_file(ours)
            self._child = subprocess.Popen(
                [sys.executable, "-c", code, *sys.path],
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                pass_fds=[theirs.fileno()],
                # The caller may hold all of a card's memory.
                env=os.environ | {"CUDA_VISIBLE_DEVICES": "", "ORT_DISABLE_TELEMETRY": "1"},
            )

    def is_alive(self) -> bool:
        return self.owner == os.getpid() and self._child.poll() is None

    def ask(self, request: Any) -> Any:
        logged = self._log.seek(0, os.SEEK_END)
        try:
            pickle.dump(request, self._channel)
            self._channel.flush()
            return pickle.load(self._channel)
        except (ConnectionError, EOFError, pickle.UnpicklingError):
            status = self._child.wait()
            cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            self._log.seek(logged)
            log = self._log.read()[-4000:].decode(errors="replace")
            raise WorkerError(f"Its process crashed ({cause}).", log) from None

    def stop(self) -> None:
        if self.owner == os.getpid():
            self._child.kill()
            with contextlib.suppress(ConnectionError), self._child, self._log, self._channel:
                pass


def _as_file(end: socket.socket) -> Any:
    end.settimeout(None)  # The program may have set a default.
    end.set_inheritable(False)  # A process that outlived the worker would keep the socket open.
    return end.makefile("rwb")


_lock = threading.RLock()
_process: _Process | None = None
_timer: threading.Timer | None = None


def start() -> _Process:
    """Returns at once, so that the process can load TensorFlow while the caller traces."""
    global _process
    with _lock:
        if not (_process and _process.is_alive()):
            _stop()
            _process = _Process()
        _stop_when_idle()
        return _process


def call(function: Callable[..., _Result], *arguments: Any) -> _Result:
    """`function` must be one that its module names."""
    with _lock:
        try:
            failure, result = start().ask((function, arguments))
        except BaseException:  # After an interrupt, the next reply would be to this request.
            _stop()
            raise
        _stop_when_idle()
    if failure:
        raise WorkerError(*failure)
    return result  # type: ignore[no-any-return]


@contextlib.contextmanager
def reserved() -> Iterator[None]:
    """Keeps the process, and what it has loaded, for the calls of this block alone."""
    with _lock:
        try:
            yield
        finally:
            _stop_when_idle()


def _stop_when_idle() -> None:
    global _timer

    def expire() -> None:
        with _lock:
            if _timer is threading.current_thread():
                _stop()

    if _timer:
        _timer.cancel()
    _timer = threading.Timer(_IDLE_SECONDS, expire)
    _timer.daemon = True
    _timer.start()


@atexit.register
def _stop() -> None:
    global _process
    if _process:
        _process.stop()
    _process = None


def _serve(descriptor: int) -> None:
    channel = _as_file(socket.socket(fileno=descriptor))
    while channel.peek(1):
        function, arguments = pickle.load(channel)
        try:
            reply: Any = None, function(*arguments)
        except Exception as error:
            reply = (str(error) or repr(error), traceback.format_exc()), None
        pickle.dump(reply, channel)
        channel.flush()
