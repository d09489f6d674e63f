"""Makes `os.fork` safe while other threads use the library.

A child has only the thread that forked. Any lock that another held stays held for ever: ours,
Numba's, ONNX Runtime's, an import's, and before Python 3.12 a `cached_property`'s. So a fork waits
until no other thread is in a `delaying_forks` block, and objects then repair what is left.
"""

import logging  # noqa: F401 (so that its hook takes its lock after ours has waited, not before)
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import RLock, local
from typing import Protocol
from weakref import WeakSet


class Repairable(Protocol):
    def after_fork(self) -> None:
        """Called in the child. It must not block."""


class _Thread(local):
    def __init__(self) -> None:
        self.busy = RLock()
        self.depth = 0
        self.fork = ExitStack()
        """What this thread holds while it forks."""


_THREAD = _Thread()
_GATE = RLock()
"""Held by a fork, so that no block starts while it waits for the others."""
_BUSY: "WeakSet[RLock]" = WeakSet()
_REPAIRABLE: "WeakSet[Repairable]" = WeakSet()
_AT_FORK: list[Repairable] = []
"""Strong references, since a child frees the other threads' variables before any hook runs."""


@contextmanager
def delaying_forks() -> Iterator[None]:
    """Blocks may nest. One must not wait for another thread that has yet to start its own."""
    thread = _THREAD
    depth = thread.depth
    if not depth:
        with _GATE:
            _BUSY.add(thread.busy)
    with thread.busy:
        try:
            thread.depth = depth + 1
            yield
        finally:
            thread.depth = depth


@contextmanager
def allowing_forks() -> Iterator[None]:
    """Within a long `delaying_forks` block, a place where the thread holds none of those locks."""
    thread = _THREAD
    if thread.depth != 1:
        yield
        return
    try:
        thread.depth = 0
        thread.busy.release()
        yield
        with _GATE:
            pass
    finally:
        thread.busy.acquire()
        thread.depth = 1


def repair_after_forks(owner: Repairable) -> None:
    """For as long as it lives."""
    with delaying_forks():
        _REPAIRABLE.add(owner)


def _before_fork() -> None:
    held = _THREAD.fork
    try:
        held.enter_context(_GATE)
        for busy in list(_BUSY):
            held.enter_context(busy)
    finally:  # Ctrl-C ends the wait, but not the fork
        held.callback(_AT_FORK.clear)
        _AT_FORK.extend(_REPAIRABLE)


def _after_fork() -> None:
    _THREAD.fork.close()


def _after_fork_in_child() -> None:
    for owner in _AT_FORK:
        owner.after_fork()
    _after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork_in_child
    )
