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
    return min((limit for _, limit in _memory_limits(root)), default=None)


def memory_room(root: Path = ROOT) -> int | None:
    """The bytes that the limits leave, beside what the groups' processes hold now."""
    rooms = (max(limit - _held(group), 0) for group, limit in _memory_limits(root))
    return min(rooms, default=None)


def _memory_limits(root: Path) -> Iterator[tuple[Path, int]]:
    for group in _groups(root, "memory"):
        for word in _words(group / "memory.max") or _words(group / "memory.limit_in_bytes"):
            if word.isdigit() and int(word) < _NO_MEMORY_LIMIT:
                yield group, int(word)


def _held(group: Path) -> int:
    """Cached files count as used, but the kernel drops them when the memory is wanted."""
    used = _words(group / "memory.current") or _words(group / "memory.usage_in_bytes") or ["0"]
    words = _words(group / "memory.stat")
    stat = dict(zip(words[::2], map(int, words[1::2]), strict=True))
    # Under cgroups 1, only the totals take in the groups below.
    cached = (
        stat.get(f"total_{key}", stat.get(key, 0)) for key in ("active_file", "inactive_file")
    )
    return max(int(used[0]) - sum(cached), 0)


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
