"""Tensors that stay at one address, in this process's memory or a GPU's."""

import contextlib
import math
import mmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_devices import onnxruntime

DTYPES: dict[str, type[np.floating]] = {"tensor(float)": np.float32, "tensor(float16)": np.float16}


def placed(array: NDArray[Any], memory: str) -> Any:
    """An `OrtValue`: a view of the array on the CPU, and a copy of it on a GPU."""
    return onnxruntime().OrtValue.ortvalue_from_numpy(array, memory, 0)


def untouched_zeros(shape: tuple[int, ...], dtype: type[np.floating]) -> NDArray[Any]:
    """Zeros, because GPU attention may multiply unused rows by a weight of 0, and NaN survives.

    Only the positions in use take memory. numpy would ask for huge pages, and with those the first
    token makes the whole cache resident.
    """
    memory = mmap.mmap(-1, math.prod(shape) * np.dtype(dtype).itemsize, access=mmap.ACCESS_COPY)
    if hasattr(mmap, "MADV_NOHUGEPAGE"):
        with contextlib.suppress(OSError):  # from a kernel that has no huge pages
            memory.madvise(mmap.MADV_NOHUGEPAGE)
    return np.frombuffer(memory, dtype).reshape(shape)
