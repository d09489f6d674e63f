import pytest

from edge_devices.probing.memory import Memory, memory
from tests.devices.probing.systems import write_tree

CASES = {
    "cgroups 2": (
        "0::/\n",
        {
            "memory.max": "9000\n",
            "memory.current": "8000\n",
            "memory.stat": "file 4000\nshmem 1000\ninactive_file 2000\nactive_file 1000\n",
        },
        4000,
    ),
    "cgroups 1": (
        "4:memory:/docker/abc\n",
        {
            "memory/memory.limit_in_bytes": "9000\n",
            "memory/memory.usage_in_bytes": "8000\n",
            "memory/memory.stat": "inactive_file 1\ntotal_inactive_file 500\ntotal_active_file 9\n",
        },
        1509,
    ),
    "a larger slice that other services have filled": (
        "0::/slice/unit\n",
        {
            "slice/unit/memory.max": "9000\n",
            "slice/unit/memory.current": "100\n",
            "slice/memory.max": "20000\n",
            "slice/memory.current": "19000\n",
        },
        1000,
    ),
    "past its limit": ("0::/\n", {"memory.max": "9000\n", "memory.current": "9100\n"}, 0),
}


@pytest.mark.parametrize("name", CASES)
def test_what_a_group_holds_is_not_available_but_its_cached_files_are(name, tmp_path):
    membership, group_files, available = CASES[name]
    files = {f"sys/fs/cgroup/{path}": text for path, text in group_files.items()}
    files["proc/self/cgroup"] = membership
    files["proc/meminfo"] = "MemTotal: 100 kB\nMemAvailable: 50 kB\n"
    assert memory(write_tree(tmp_path, files)) == Memory(102_400, 9000, available)
