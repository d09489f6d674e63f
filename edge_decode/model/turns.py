"""The lock at which threads take turns at the model."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Lock, get_ident

from edge_decode.cancellation import Interrupt


class TurnLock:
    """A reentrant lock that threads get in the order in which they asked for it.

    With an `RLock`, a thread that releases it after each pass would get it straight back.
    """

    def __init__(self) -> None:
        self._mutex = Lock()
        self._line: deque[tuple[int, Event]] = deque()  # threads; the first has the turn

    @contextmanager
    def hold(self, interrupt: Interrupt) -> Iterator[None]:
        """Holds the lock for the block. Raises Interrupted if the request stops while it waits."""
        place = thread, has_turn = get_ident(), Event()
        try:
            with self._mutex:
                if not self._line or self._line[0][0] == thread:
                    self._line.appendleft(place)
                    has_turn.set()
                else:
                    self._line.append(place)
            while not has_turn.wait(interrupt.poll_seconds):
                interrupt.check()
            yield
        finally:
            with self._mutex:
                if place in self._line:
                    self._line.remove(place)
                if self._line:
                    self._line[0][1].set()
