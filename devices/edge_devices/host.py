"""The CPU cores and main memory that this process may use.

Both respect the limits that a container or a systemd unit sets through cgroups, version 1 or 2.
"""

import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

ROOT = Path("/")
THREAD_RANGE = range(1, 1025)

_NO_MEMORY_LIMIT = 1 << 60  # cgroups 1 writes a huge number to mean "no limit"


def read_system_file(path: Path) -> str:
    """Returns a file's text, or "" if the file is absent, masked or closed to this user."""
    try:
        return path.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""


# CPU


def get_default_threads() -> int:
    return choose_threads()[0]


def choose_threads(profile_limit: int | None = None, root: Path = ROOT) -> tuple[int, str]:
    """Returns the number of threads to compute with, and a phrase that says what set it.

    That is one thread for each physical core that the process may keep busy. ONNX Runtime's own
    default counts the whole machine, and pins threads to cores that `taskset` or a container has
    ruled out.
    """
    limits = [(count_cores(root), "one for each core")]
    if quota := read_cpu_quota(root):
        # Rounded down: waiting threads spin, and past the quota the kernel throttles all of them.
        limits.append((max(1, int(quota)), f"for a CPU quota of {quota:g}"))
    if profile_limit:
        limits.append((profile_limit, "the profile's limit"))
    return min(limits, key=lambda limit: limit[0])


def count_cores(root: Path = ROOT) -> int:
    """Counts the physical cores in this process's CPU affinity mask.

    Hyperthreads of one core count once, because they compete for its vector units.
    """
    if sys.platform != "linux":
        return os.cpu_count() or 1
    cpus, folder = os.sched_getaffinity(0), root / "sys/devices/system/cpu"
    siblings = {read_system_file(folder / f"cpu{n}/topology/thread_siblings_list") for n in cpus}
    return len(cpus) if "" in siblings else len(siblings)


def read_cpu_quota(root: Path = ROOT) -> float | None:
    """Returns the tightest CPU quota of this process's cgroups, in cores."""
    pairs = [
        _read_words(cgroup / "cpu.max")
        or _read_words(cgroup / "cpu.cfs_quota_us") + _read_words(cgroup / "cpu.cfs_period_us")
        for cgroup in _find_cgroups(root, "cpu")
    ]
    quotas = [pair for pair in pairs if len(pair) == 2 and pair[0].isdigit()]
    return min((int(quota) / int(period) for quota, period in quotas), default=None)


# Memory


@dataclass(frozen=True)
class HostMemory:
    """Sizes of main memory, in bytes. Each is None outside Linux."""

    total: int | None
    limit: int | None
    """The tightest limit of this process's cgroups, if they have one."""
    available: int | None
    """What a process can allocate without swapping and without passing a cgroup's limit."""


def read_memory(root: Path = ROOT) -> HostMemory:
    meminfo = read_system_file(root / "proc/meminfo")
    lines = re.findall(r"^(\w+): +(\d+) kB", meminfo, re.MULTILINE)
    sizes = {name: 1024 * int(size) for name, size in lines}
    limits = dict(_read_memory_limits(root))
    free = [max(limit - _read_memory_usage(cgroup), 0) for cgroup, limit in limits.items()]
    if "MemAvailable" in sizes:
        free.append(sizes["MemAvailable"])
    return HostMemory(
        sizes.get("MemTotal"), min(limits.values(), default=None), min(free, default=None)
    )


def _read_memory_limits(root: Path) -> Iterator[tuple[Path, int]]:
    """Yields each of this process's cgroups that limits memory, with its limit in bytes."""
    for cgroup in _find_cgroups(root, "memory"):
        words = _read_words(cgroup / "memory.max") or _read_words(cgroup / "memory.limit_in_bytes")
        for word in words:
            if word.isdigit() and int(word) < _NO_MEMORY_LIMIT:
                yield cgroup, int(word)


def _read_memory_usage(cgroup: Path) -> int:
    """Returns the bytes that a cgroup uses, without the page cache, which the kernel can drop."""
    used = _read_words(cgroup / "memory.current") or _read_words(cgroup / "memory.usage_in_bytes")
    words = _read_words(cgroup / "memory.stat")
    stat = dict(zip(words[::2], map(int, words[1::2]), strict=True))
    # Under cgroups 1, only the total_ keys include the child groups.
    cached = (
        stat.get(f"total_{key}", stat.get(key, 0)) for key in ("active_file", "inactive_file")
    )
    return max(int(used[0]) - sum(cached), 0) if used else 0


# cgroups


def _find_cgroups(root: Path, controller: str) -> Iterator[Path]:
    """Yields the folders of this process's cgroup and its ancestors, whose limits all apply.

    Some may not exist: a container often has its own cgroup mounted as the top one, while
    /proc/self/cgroup gives the host's path for it.
    """
    for line in read_system_file(root / "proc/self/cgroup").splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            top = root / "sys/fs/cgroup" / (controller if controllers else "")
            cgroup = PurePosixPath(name.lstrip("/"))
            yield from (top / each for each in (cgroup, *cgroup.parents))


def _read_words(path: Path) -> list[str]:
    return read_system_file(path).split()
