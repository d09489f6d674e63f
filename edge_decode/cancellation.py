"""A request's deadline and cancellation."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import inf
from threading import Event, RLock, Thread
from time import perf_counter
from typing import Literal, Protocol, runtime_checkable

Reason = Literal["deadline", "cancelled"]

_POLL_SECONDS = 0.005


@runtime_checkable
class Cancel(Protocol):
    """An object that cancels a request once it is set, such as a `threading.Event`."""

    def is_set(self) -> bool: ...


class Interrupted(Exception):
    """Unwinds the work of a request that has been cancelled or has passed its deadline."""

    def __init__(self, reason: Reason) -> None:
        super().__init__(reason)
        self.reason = reason


class Interrupt:
    """Watches one request's deadline and cancellation. The deadline counts from now."""

    def __init__(self, deadline: float | None = None, cancel: Cancel | None = None) -> None:
        self.has_deadline = deadline is not None
        self.is_armed = self.has_deadline or cancel is not None
        self._end = inf if deadline is None else perf_counter() + deadline
        self._cancel = cancel

    @property
    def reason(self) -> Reason | None:
        if self._cancel is not None and self._cancel.is_set():
            return "cancelled"
        return "deadline" if perf_counter() >= self._end else None

    def check(self) -> None:
        """Raises Interrupted if the request must stop."""
        if reason := self.reason:
            raise Interrupted(reason)

    @contextmanager
    def holding(self, lock: RLock) -> Iterator[None]:
        """Holds the lock for the block. Raises Interrupted if the request stops while it waits."""
        while not lock.acquire(timeout=_POLL_SECONDS if self.is_armed else -1):
            self.check()
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def watching(self, halt: Callable[[], None]) -> Iterator[None]:
        """Calls `halt` from another thread on an interruption, but never after the block."""
        done = Event()

        def watch() -> None:
            while not done.wait(_POLL_SECONDS):
                if self.reason:
                    halt()
                    return

        watcher = Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            done.set()
            watcher.join()
