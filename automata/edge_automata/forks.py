"""Makes `os.fork` safe while other threads use the library.

A child process has only the thread that forked. A lock held by any other thread stays locked
forever: ours, Numba's, ONNX Runtime's, an import's, and before Python 3.12 a `cached_property`'s.
So a fork waits until no other thread is in a `delaying_forks` block, and registered objects then
reset their remaining state in the child.
"""

import logging  # noqa: F401 (imported first, so that its fork hook locks after ours has waited)
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import RLock, local
from typing import Protocol
from weakref import WeakSet


class ForkAware(Protocol):
    def after_fork(self) -> None:
        """Resets the object's state in the child process. Must not block."""


class _ThreadForkState(local):
    def __init__(self) -> None:
        self.busy = RLock()
        self.depth = 0
        self.fork = ExitStack()
        """The locks that this thread holds while it forks."""


_THREAD = _ThreadForkState()
_GATE = RLock()
"""Held during a fork, so that no new block starts while the fork waits for the running ones."""
_BUSY_LOCKS: "WeakSet[RLock]" = WeakSet()
_FORK_AWARE: "WeakSet[ForkAware]" = WeakSet()
_KEPT_ALIVE: list[ForkAware] = []
"""Strong references during a fork: a child frees other threads' variables before any hook runs."""


@contextmanager
def delaying_forks() -> Iterator[None]:
    """Makes a fork in another thread wait until this block ends.

    Blocks may nest. A block must not wait for a thread that has yet to enter its own block.
    """
    thread = _THREAD
    depth = thread.depth
    if not depth:
        with _GATE:
            _BUSY_LOCKS.add(thread.busy)
    with thread.busy:
        try:
            thread.depth = depth + 1
            yield
        finally:
            thread.depth = depth


@contextmanager
def allowing_forks() -> Iterator[None]:
    """Lets forks proceed in a part of a long `delaying_forks` block that holds no locks."""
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


def repair_after_forks(owner: ForkAware) -> None:
    """Calls `owner.after_fork()` in every child process, for as long as `owner` is alive."""
    with delaying_forks():
        _FORK_AWARE.add(owner)


def _before_fork() -> None:
    held = _THREAD.fork
    try:
        held.enter_context(_GATE)
        for busy in list(_BUSY_LOCKS):
            held.enter_context(busy)
    finally:  # Ctrl-C ends the wait, but not the fork
        held.callback(_KEPT_ALIVE.clear)
        _KEPT_ALIVE.extend(_FORK_AWARE)


def _after_fork() -> None:
    _THREAD.fork.close()


def _after_fork_in_child() -> None:
    for owner in _KEPT_ALIVE:
        owner.after_fork()
    _after_fork()


os.register_at_fork(
    before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork_in_child
)
