"""Results that depend on one object alone, and are kept for as long as it lives."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar
from weakref import WeakKeyDictionary

_Owner = TypeVar("_Owner")
_Value = TypeVar("_Value")


def derived(make: Callable[[_Owner], _Value]) -> Callable[[_Owner], _Value]:
    """A result must not refer to its owner, or neither would ever be freed."""
    kept: WeakKeyDictionary[_Owner, _Value] = WeakKeyDictionary()

    @wraps(make)
    def get(owner: _Owner) -> _Value:
        if owner not in kept:
            kept[owner] = make(owner)
        return kept[owner]

    return get
