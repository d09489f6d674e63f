"""SIGTERM as a request to stop: the process exits with status 0, between two records."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType

from edge_decode.signals import exit_quietly


class Termination:
    """Also a request's `cancel`.

    A handler cannot run while the model does, so the signal is read from Python's wake-up pipe,
    which another thread can look at.
    """

    def __init__(self, signals: int) -> None:
        self._signals = signals
        self._has_come = False
        self._is_deferred = False

    def is_set(self) -> bool:
        with suppress(BlockingIOError):
            if signal.SIGTERM in os.read(self._signals, 64):
                self._has_come = True
        return self._has_come

    @contextmanager
    def deferred(self) -> Iterator[None]:
        """The block runs to its end, and only then does the signal end the process."""
        self._is_deferred = True
        try:
            yield
        finally:
            self._is_deferred = False
        self.obey()

    def obey(self, number: int = signal.SIGTERM, frame: FrameType | None = None) -> None:
        if not self._is_deferred and self.is_set():
            exit_quietly(number, frame)


@contextmanager
def terminable() -> Iterator[Termination]:
    reader, writer = os.pipe()
    os.set_blocking(reader, False)
    os.set_blocking(writer, False)
    termination = Termination(reader)
    descriptor = signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    handler = signal.signal(signal.SIGTERM, termination.obey)
    try:
        yield termination
    finally:
        signal.signal(signal.SIGTERM, handler)
        signal.set_wakeup_fd(descriptor)
        os.close(reader)
        os.close(writer)
