"""The limits that a container or a systemd unit puts on this process, under cgroups 1 or 2."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from edge_devices.probing.files import ROOT, text_of

_NO_MEMORY_LIMIT = 1 << 60  # cgroups 1 writes a huge number for none


def cpu_quota(root: Path = ROOT) -> float | None:
    """In cores."""
    pairs = [
        _words(group / "cpu.max")
        or _words(group / "cpu.cfs_quota_us") + _words(group / "cpu.cfs_period_us")
        for group in _groups(root, "cpu")
    ]
    numbers = [pair for pair in pairs if len(pair) == 2 and pair[0].isdigit()]
    return min((int(quota) / int(period) for quota, period in numbers), default=None)


def memory_limit(root: Path = ROOT) -> int | None:
    """In bytes."""
    limits = [
        int(word)
        for group in _groups(root, "memory")
        for word in _words(group / "memory.max") or _words(group / "memory.limit_in_bytes")
        if word.isdigit()
    ]
    return min((limit for limit in limits if limit < _NO_MEMORY_LIMIT), default=None)


def _groups(root: Path, controller: str) -> Iterator[Path]:
    """The folders of this process's group and of those above it: the limit of each holds.

    A container often has its own group mounted as the top one, under the host's name for it.
    """
    for line in text_of(root / "proc/self/cgroup").splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            top = root / "sys/fs/cgroup" / (controller if controllers else "")
            group = PurePosixPath(name.lstrip("/"))
            yield from (top / each for each in (group, *group.parents))


def _words(path: Path) -> list[str]:
    return text_of(path).split()
