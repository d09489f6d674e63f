"""Signal handlers that end a command without a traceback, on Ctrl-C or SIGTERM.

A handler normally raises an exception, so that the command can clean up. A native extension that
is being imported may print that exception, turn it into an ImportError or abort. So during an
import the process exits at once, which is safe because updates to a bundle are atomic.
"""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from traceback import walk_stack
from types import FrameType
from typing import NoReturn


def exit_quietly(_: int, frame: FrameType | None) -> NoReturn:
    """A signal handler that ends the process with status 0."""
    if _is_importing(frame):
        os._exit(0)
    sys.exit(0)


@contextmanager
def handle_ctrl_c() -> Iterator[None]:
    """Makes Ctrl-C end a command as click does, even within an import or a finalizer.

    It does nothing if SIGINT is ignored, as in a background job, or has another handler.
    """
    is_default = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if not is_default or threading.current_thread() is not threading.main_thread():
        yield
        return
    previous_hook = sys.unraisablehook

    def on_unraisable(unraisable: "sys.UnraisableHookArgs") -> None:
        # In a callback or a finalizer, Python would print the interrupt and carry on.
        if issubclass(unraisable.exc_type, KeyboardInterrupt):
            _abort()
        previous_hook(unraisable)

    sys.unraisablehook = on_unraisable
    signal.signal(signal.SIGINT, _on_sigint)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.unraisablehook = previous_hook


class SigtermWatcher:
    """Exits with status 0 on SIGTERM. As a request's `cancel`, it also stops the current answer.

    Python runs no handler during a forward pass, so this reads the signal from Python's wake-up
    pipe, which any thread can poll. `watch_sigterm` makes one.
    """

    def __init__(self, wakeup_fd: int) -> None:
        self._wakeup_fd = wakeup_fd
        self._is_received = False
        self._is_deferred = False

    def is_set(self) -> bool:
        with suppress(BlockingIOError):
            if signal.SIGTERM in os.read(self._wakeup_fd, 64):
                self._is_received = True
        return self._is_received

    @contextmanager
    def defer_exit(self) -> Iterator[None]:
        """Lets the block run to its end before SIGTERM ends the process."""
        self._is_deferred = True
        try:
            yield
        finally:
            self._is_deferred = False
        self.exit_if_set()

    def exit_if_set(self, number: int = signal.SIGTERM, frame: FrameType | None = None) -> None:
        """Exits if SIGTERM has come, unless that is deferred. This is also the signal's handler."""
        if not self._is_deferred and self.is_set():
            exit_quietly(number, frame)


@contextmanager
def watch_sigterm() -> Iterator[SigtermWatcher]:
    """Installs a `SigtermWatcher` for the block. Only the main thread may call this."""
    reader, writer = os.pipe()
    os.set_blocking(reader, False)
    os.set_blocking(writer, False)
    watcher = SigtermWatcher(reader)
    previous_fd = signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    previous_handler = signal.signal(signal.SIGTERM, watcher.exit_if_set)
    try:
        yield watcher
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
        signal.set_wakeup_fd(previous_fd)
        os.close(reader)
        os.close(writer)


def _is_importing(frame: FrameType | None) -> bool:
    """Returns whether the frame that a signal interrupted is within an import."""
    stack = walk_stack(frame) if frame else ()
    return any(each.f_code.co_filename.startswith("<frozen importlib.") for each, _ in stack)


def _on_sigint(_: int, frame: FrameType | None) -> NoReturn:
    if _is_importing(frame):
        _abort()
    raise KeyboardInterrupt


def _abort() -> NoReturn:
    """Exits at once, with click's message and status for Ctrl-C."""
    with suppress(OSError):
        os.write(2, b"\nAborted!\n")
    os._exit(1)
