"""Working memory for the kernels that build automata, since kernels cannot allocate.

It is a two-dimensional int64 array, and a kernel takes each row, or *lane*, as an array of its own.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from edge_automata.kernels.jit import entry_point, inlined, inner

Lanes = NDArray[np.int64]

NONE = -1
"""Ends a chain, in which each entry names the one before it."""

LOW_HALF = (1 << 32) - 1
"""A heap orders pairs as `first << 32 | second`."""

_Result = TypeVar("_Result")

_ENTRY_POINTS: dict[Callable[..., Any], Callable[..., Any]] = {}


class OutOfRoom(Exception):
    """A lane or the result is full. Call again with more room."""


def call(kernel: Callable[..., _Result], *args: Any) -> _Result:
    """Every call of one kernel must give it the same types: they are not checked."""
    if kernel not in _ENTRY_POINTS:
        _ENTRY_POINTS[kernel] = entry_point(kernel, args)
    result: _Result = _ENTRY_POINTS[kernel](*args)
    return result


def new_lanes(count: int, size: int) -> Lanes:
    return np.empty((count, size), np.int64)


@inlined
def fill(lane: Lanes, size: int, value: int) -> None:
    for index in range(size):
        lane[index] = value


@inner
def push(heap: Lanes, value: int) -> None:
    """`heap[0]` is a heap's size, and `heap[1]` its least value. The caller sees to the room."""
    heap[0] += 1
    place = heap[0]
    while place > 1 and heap[place >> 1] > value:
        heap[place] = heap[place >> 1]
        place >>= 1
    heap[place] = value


@inner
def pop(heap: Lanes) -> int:
    least, last = heap[1], heap[heap[0]]
    heap[0] -= 1
    place = 1
    while 2 * place <= heap[0]:
        child = 2 * place
        child += child < heap[0] and heap[child + 1] < heap[child]
        if heap[child] >= last:
            break
        heap[place] = heap[child]
        place = child
    heap[place] = last
    return int(least)
