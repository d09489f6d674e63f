"""How many threads to compute with."""

import os
import sys
from pathlib import Path

_CPUS = Path("/sys/devices/system/cpu")


def default_threads() -> int:
    """One for each physical core that this process may use.

    ONNX Runtime's own default counts the whole machine, and pins threads to cores that `taskset`
    or a container has ruled out.
    """
    if sys.platform != "linux":
        return os.cpu_count() or 1
    return count_cores(os.sched_getaffinity(0), _CPUS)


def count_cores(cpus: set[int], root: Path) -> int:
    """Logical CPUs that share a core count once: they compete for its vector units."""
    try:
        return len({(root / f"cpu{n}/topology/thread_siblings_list").read_bytes() for n in cpus})
    except OSError:
        return len(cpus)
