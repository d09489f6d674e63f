"""How many threads to compute with."""

import contextlib
import os
import sys
from pathlib import Path

from edge_devices.cgroups import cpu_quota

THREADS = range(1, 1025)

_CPUS = Path("/sys/devices/system/cpu")


def default_threads() -> int:
    return thread_limit()[0]


def thread_limit(most: int | None = None) -> tuple[int, str]:
    """One for each physical core that this process may keep busy, and what set that number.

    ONNX Runtime's own default counts the whole machine, and pins threads to cores that `taskset`
    or a container has ruled out.
    """
    limits = [(_cores(), "one for each core")]
    if quota := cpu_quota():
        # Rounded down: waiting threads spin, and past the quota the kernel stops all of them.
        limits.append((max(1, int(quota)), f"for a CPU quota of {quota:g}"))
    if most:
        limits.append((most, "the profile's limit"))
    return min(limits, key=lambda limit: limit[0])


def count_cores(cpus: set[int], root: Path) -> int:
    """Logical CPUs that share a core count once: they compete for its vector units."""
    with contextlib.suppress(OSError):
        return len({(root / f"cpu{n}/topology/thread_siblings_list").read_bytes() for n in cpus})
    return len(cpus)


def _cores() -> int:
    if sys.platform != "linux":
        return os.cpu_count() or 1
    return count_cores(os.sched_getaffinity(0), _CPUS)
