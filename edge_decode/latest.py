"""The latest few results of a slow function, shared between threads."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from threading import Lock
from typing import Generic, TypeVar

_Value = TypeVar("_Value")


class Latest(Generic[_Value]):
    """While a value is made, only the threads that want that same value wait."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._kept: OrderedDict[Hashable, _Value] = OrderedDict()
        self._makers: dict[Hashable, Lock] = {}
        self._lock = Lock()

    def get(self, key: Hashable, make: Callable[[], _Value]) -> _Value:
        """A failure is not kept, and pushes nothing out."""
        while True:
            with self._lock:
                if key in self._kept:
                    self._kept.move_to_end(key)
                    return self._kept[key]
                if (maker := self._makers.get(key)) is None:
                    self._makers[key] = maker = Lock()
                    maker.acquire()
                    break
            with maker:  # wait, then look again
                pass
        try:
            value = make()
            with self._lock:
                self._kept[key] = value
                if len(self._kept) > self._size:
                    self._kept.popitem(last=False)
            return value
        finally:
            with self._lock:
                del self._makers[key]
            maker.release()
