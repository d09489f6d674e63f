"""The facts about this machine that a timing needs beside it."""

import platform
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from time import perf_counter

import numpy as np

_VECTOR_FEATURES = (
    *("avx2", "avx_vnni", "avx512f", "avx512_vnni", "amx_int8"),
    *("asimd", "asimddp", "i8mm", "sve"),
)
_SWEEP_BYTES = 256 << 20
"""Several times the size of a processor's caches."""
_SWEEPS = 12


def processor() -> str:
    """Its name, and the instruction sets that decide how fast 8-bit products are."""
    info = _proc("cpuinfo")
    name = re.search(r"^model name\s*: (.+)$", info, re.MULTILINE)
    words = set(info.split())
    features = " ".join([platform.machine(), *(f for f in _VECTOR_FEATURES if f in words)])
    return f"{name[1]} ({features})" if name else features


def peak_memory(process: int | None = None) -> int | None:
    """The most bytes that a live process, or this one, has had resident. None outside Linux.

    `getrusage` would not do: a child inherits the peak of its parent there.
    """
    peak = re.search(r"^VmHWM:\s*(\d+) kB", _proc(f"{process or 'self'}/status"), re.MULTILINE)
    return 1024 * int(peak[1]) if peak else None


def memory_bandwidth(threads: int) -> float:
    """The bytes a second that this many threads read from main memory, at best."""
    parts = np.array_split(np.ones(_SWEEP_BYTES // 4, np.int32), threads)
    seconds = []
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(_SWEEPS):
            start = perf_counter()
            list(pool.map(np.max, parts))  # vectorised, and outside the interpreter's lock
            seconds.append(perf_counter() - start)
    return _SWEEP_BYTES / min(seconds)


def _proc(name: str) -> str:
    file = Path("/proc", name)
    return file.read_text(encoding="utf-8", errors="replace") if file.exists() else ""
