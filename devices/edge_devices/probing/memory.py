"""The main memory that this process may have, in a container or a service too."""

import re
from dataclasses import dataclass
from pathlib import Path

from edge_devices.cgroups import memory_limit, memory_room
from edge_devices.probing.files import ROOT, text_of


@dataclass(frozen=True)
class Memory:
    """In bytes. Each is None outside Linux."""

    total: int | None
    limit: int | None
    """The control group's, if it has one."""
    available: int | None
    """What a process can take without swapping, and within what is left of the limit."""


def memory(root: Path = ROOT) -> Memory:
    listed = re.findall(r"^(\w+): +(\d+) kB", text_of(root / "proc/meminfo"), re.MULTILINE)
    sizes = {name: 1024 * int(size) for name, size in listed}
    bounds = [
        bound for bound in (sizes.get("MemAvailable"), memory_room(root)) if bound is not None
    ]
    return Memory(sizes.get("MemTotal"), memory_limit(root), min(bounds, default=None))
