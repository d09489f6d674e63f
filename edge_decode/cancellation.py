"""A request's deadline and cancellation."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from math import inf
from threading import Event, Thread
from time import perf_counter
from typing import Literal, Protocol, runtime_checkable

Reason = Literal["deadline", "cancelled"]

_DEADLINE_POLL_SECONDS = 0.005
_CANCEL_POLL_SECONDS = 0.03  # each look takes a core from the model for a moment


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
        seconds = _DEADLINE_POLL_SECONDS if self.has_deadline else _CANCEL_POLL_SECONDS
        self.poll_seconds = seconds if self.is_armed else None
        """How often a thread that waits should check. None if nothing can interrupt it."""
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
def watch_interrupts(interrupts: Sequence[Interrupt], halt: Callable[[], None]) -> Iterator[None]:
    """Calls `halt` from another thread once any of them occurs, but never after the block."""
    done = Event()

    def watch() -> None:
        while not done.wait(min(it.poll_seconds or inf for it in interrupts)):
            if any(it.reason for it in interrupts):
                halt()
                return

    watcher = Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
