"""The latest few results of a slow function, shared between threads."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from threading import Event, Lock
from typing import Generic, TypeVar

from edge_automata.automaton.work import pass_time
from edge_automata.forks import delaying_forks

_Value = TypeVar("_Value")

_WAIT_SECONDS = 0.005
_WAIT_STEPS = 10_000
"""A wait counts as a compile's work, so that a deadline or a cancellation can end it."""


class Latest(Generic[_Value]):
    """While a value is made, only the threads that want that same value wait."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._kept: OrderedDict[Hashable, _Value] = OrderedDict()
        self._making: dict[Hashable, Event] = {}
        self._lock = Lock()

    @delaying_forks()
    def get(self, key: Hashable, make: Callable[[], _Value]) -> _Value:
        """A failure is not kept, and pushes nothing out."""
        while True:
            with self._lock:
                if key in self._kept:
                    self._kept.move_to_end(key)
                    return self._kept[key]
                if (over := self._making.get(key)) is None:
                    self._making[key] = over = Event()
                    break
            while not over.wait(_WAIT_SECONDS):
                pass_time(_WAIT_STEPS)
        try:
            value = make()
            with self._lock:
                self._kept[key] = value
                if len(self._kept) > self._size:
                    self._kept.popitem(last=False)
            return value
        finally:
            with self._lock:
                del self._making[key]
            over.set()
