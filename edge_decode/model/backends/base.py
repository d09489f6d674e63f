"""The `Backend` protocol, and what the backends that run on ONNX Runtime share."""

import contextlib
import math
import mmap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

from edge_devices import import_onnxruntime

TokenArray = NDArray[np.int64]
Logits = NDArray[np.float32]
KVCache = NDArray[Any]
"""Shape [keys and values of each layer, KV heads, positions, head size]."""

MAX_CHUNK_TOKENS = 256
"""The most tokens in one forward pass. More would take more scratch memory, and be no faster."""

DTYPES: dict[str, type[np.floating]] = {"tensor(float)": np.float32, "tensor(float16)": np.float16}


class KVStore(Protocol):
    """A KV cache in this process's memory."""

    def read(self, start: int, stop: int) -> KVCache:
        """Returns a copy of the positions from `start` up to `stop`."""

    def write(self, start: int, rows: KVCache) -> None:
        """Replaces the positions from `start` on."""


@dataclass(frozen=True)
class ArrayKVStore:
    array: KVCache

    def read(self, start: int, stop: int) -> KVCache:
        return self.array[:, :, start:stop].copy()

    def write(self, start: int, rows: KVCache) -> None:
        self.array[:, :, start : start + rows.shape[-2]] = rows


class Backend(Protocol):
    """A model that can run one forward pass on top of its KV cache."""

    halted: bool
    """Another thread may set this to stop a pass. While it is set, `forward` may raise."""

    @property
    def kv_cache(self) -> KVStore | None:
        """None if the KV cache cannot be copied, which the prefix cache needs."""

    def forward(self, tokens: TokenArray, past: int, positions: Sequence[int], out: Logits) -> None:
        """Runs `tokens` after the first `past` cached positions, and discards any later ones.

        `positions` are the ascending indices in `tokens` whose logits are wanted. They are written
        to `out`, which is C-contiguous [len(positions), logits width]. Raises RuntimeError.
        """


@dataclass(frozen=True)
class KVCacheConfig:
    memory: str
    """Where the KV cache and the other buffers are allocated: "cpu" or "cuda"."""
    context: int
    """The number of positions that the KV cache must hold."""


class OnnxBackend:
    """The base of the backends that run an `InferenceSession`."""

    kv_cache: KVStore | None = None

    def __init__(self, ort_session: Any) -> None:
        self._ort_session = ort_session
        self._run_options = import_onnxruntime().RunOptions()

    @property
    def halted(self) -> bool:
        return bool(self._run_options.terminate)

    @halted.setter
    def halted(self, halted: bool) -> None:
        self._run_options.terminate = halted


def to_ort_value(array: NDArray[Any], memory: str) -> Any:
    """Returns an `OrtValue` at a fixed address: a view of the array, or a copy of it on a GPU."""
    return import_onnxruntime().OrtValue.ortvalue_from_numpy(array, memory, 0)


def allocate_zeros(shape: tuple[int, ...], dtype: DTypeLike, huge: bool = False) -> NDArray[Any]:
    """Returns an array whose pages take memory only once they are written.

    `huge` pages are quicker to read, and suit an array that is filled from its start. `np.zeros`
    always asks for them, and one token would then make all of a head-by-head KV cache resident.
    """
    memory = mmap.mmap(-1, math.prod(shape) * np.dtype(dtype).itemsize, access=mmap.ACCESS_COPY)
    if hasattr(mmap, "MADV_HUGEPAGE"):
        with contextlib.suppress(OSError):  # raised by a kernel that has no huge pages
            memory.madvise(mmap.MADV_HUGEPAGE if huge else mmap.MADV_NOHUGEPAGE)
    return np.frombuffer(memory, dtype).reshape(shape)
