"""The array types that kernels take, and scratch memory for the kernels that build tables."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_automata.jit.dispatch import inner

Records = NDArray[Any]
"""A one-dimensional structured array, with a dtype made by `record`."""

Ints = NDArray[np.int32]


Workspace = NDArray[np.int64]
"""Scratch memory, int64 [buffers, capacity]. A kernel uses each row as a separate buffer."""

Buffer = NDArray[np.int64]
"""One row of a workspace."""

NONE = -1
"""A missing index. It also ends a linked list, in which each entry holds the previous index."""

LOW_HALF = (1 << 32) - 1
"""Extracts `second` from a pair packed as `first << 32 | second`. Packed pairs sort by `first`."""


class WorkspaceFull(Exception):
    """A buffer or the output array is full. Call the kernel again with a larger capacity."""


def record(*fields: str) -> np.dtype[Any]:
    """Returns a structured dtype whose fields are all little-endian int32."""
    return np.dtype([(field, "<i4") for field in fields])


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """Returns a read-only view. Numba compiles a kernel twice if it gets both kinds of array."""
    view = array.view()
    view.flags.writeable = False
    return view


def allocate_workspace(count: int, size: int) -> Workspace:
    return np.empty((count, size), np.int64)


@inner
def fill(buffer: Buffer, size: int, value: int) -> None:
    for index in range(size):
        buffer[index] = value


@inner
def push(heap: Buffer, value: int) -> None:
    """Adds a value to a binary min-heap. The caller must ensure that it fits.

    `heap[0]` is the heap's size, and `heap[1]` its smallest value.
    """
    heap[0] += 1
    place = heap[0]
    while place > 1 and heap[place >> 1] > value:
        heap[place] = heap[place >> 1]
        place >>= 1
    heap[place] = value


@inner
def pop(heap: Buffer) -> int:
    """Removes and returns the smallest value of a heap that is not empty."""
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
