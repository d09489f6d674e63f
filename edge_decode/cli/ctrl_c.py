"""Ctrl-C ends a command with "Aborted!" and status 1, as click has it, wherever it lands."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import NoReturn

from edge_decode.signals import is_importing


@contextmanager
def interruptible() -> Iterator[None]:
    """Leaves SIGINT alone where it is ignored, as in a background job, or has another handler."""
    is_default = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if not is_default or threading.current_thread() is not threading.main_thread():
        yield
        return
    report = sys.unraisablehook

    def on_unraisable(unraisable: "sys.UnraisableHookArgs") -> None:
        """A callback or a finalizer would print the interrupt, and the command would go on."""
        if issubclass(unraisable.exc_type, KeyboardInterrupt):
            _abort()
        report(unraisable)

    sys.unraisablehook = on_unraisable
    signal.signal(signal.SIGINT, _on_sigint)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.unraisablehook = report


def _on_sigint(_: int, frame: FrameType | None) -> NoReturn:
    if is_importing(frame):
        _abort()
    raise KeyboardInterrupt


def _abort() -> NoReturn:
    with suppress(OSError):
        os.write(2, b"\nAborted!\n")
    os._exit(1)
