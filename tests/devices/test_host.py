import os

import pytest

from edge_devices.host import HostMemory, choose_threads, count_cores, read_cpu_quota, read_memory
from tests.devices.systems import write_tree

V1 = "4:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc\n1:name=systemd:/docker/abc\n"
UNIT = "system.slice/decode.service"

# /proc/self/cgroup, the files under /sys/fs/cgroup, the CPU quota and the memory limit
SYSTEMS = {
    "no limits": ("0::/\n", {"cpu.max": "max 100000\n", "memory.max": "max\n"}, None, None),
    "container": ("0::/\n", {"cpu.max": "150000 100000\n", "memory.max": "4096\n"}, 1.5, 4096),
    "unit in a tighter slice": (
        f"0::/{UNIT}\n",
        {
            f"{UNIT}/cpu.max": "400000 100000\n",
            f"{UNIT}/memory.max": "4096\n",
            "system.slice/cpu.max": "100000 50000\n",
            "system.slice/memory.max": "8192\n",
            "user.slice/cpu.max": "10000 100000\n",
        },
        2,
        4096,
    ),
    "version 1 container": (
        V1,
        {
            "cpu/cpu.cfs_quota_us": "50000\n",
            "cpu/cpu.cfs_period_us": "100000\n",
            "memory/memory.limit_in_bytes": "4096\n",
        },
        0.5,
        4096,
    ),
    "version 1 without limits": (
        V1,
        {
            "cpu/docker/abc/cpu.cfs_quota_us": "-1\n",
            "cpu/docker/abc/cpu.cfs_period_us": "100000\n",
            "memory/docker/abc/memory.limit_in_bytes": "9223372036854771712\n",
        },
        None,
        None,
    ),
}


@pytest.fixture
def run_on(monkeypatch):
    """Pretends that this process runs on Linux, with these CPUs in its affinity mask."""
    monkeypatch.setattr("sys.platform", "linux")
    return lambda cpus: monkeypatch.setattr(os, "sched_getaffinity", lambda _: {*cpus}, False)


@pytest.mark.parametrize("name", SYSTEMS)
def test_limits_of_a_control_group(tmp_path, name):
    groups, files, quota, memory = SYSTEMS[name]
    files = {f"sys/fs/cgroup/{path}": text for path, text in files.items()}
    write_tree(tmp_path, {"proc/self/cgroup": groups, **files})
    assert (read_cpu_quota(tmp_path), read_memory(tmp_path).limit) == (quota, memory)


def test_a_system_without_control_groups(tmp_path):
    assert (read_cpu_quota(tmp_path), read_memory(tmp_path).limit) == (None, None)


@pytest.mark.parametrize(
    ("quota", "most", "expected"),
    [
        (None, None, (8, "one for each core")),
        (16, 12, (8, "one for each core")),
        (2.5, 4, (2, "for a CPU quota of 2.5")),
        (0.5, None, (1, "for a CPU quota of 0.5")),
        (6, 4, (4, "the profile's limit")),
    ],
)
def test_the_tightest_limit_sets_the_threads(tmp_path, run_on, quota, most, expected):
    run_on(range(8))
    limit = f"{int(quota * 1000) if quota else 'max'} 1000"
    write_tree(tmp_path, {"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/cpu.max": limit})
    assert choose_threads(most, tmp_path) == expected


def test_sibling_cpus_count_as_one_core(tmp_path, run_on):
    for cpu, siblings in enumerate(["0,2", "1,3", "0,2", "1,3"]):
        path = f"sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list"
        write_tree(tmp_path, {path: siblings})
    run_on([0, 1, 2, 3])
    assert count_cores(tmp_path) == 2
    run_on([0, 2])
    assert count_cores(tmp_path) == 1
    run_on([0, 1, 2])
    assert count_cores(tmp_path / "no sysfs") == 3


MEMORY_CASES = {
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


@pytest.mark.parametrize("name", MEMORY_CASES)
def test_what_a_group_holds_is_not_available_but_its_cached_files_are(name, tmp_path):
    membership, group_files, available = MEMORY_CASES[name]
    files = {f"sys/fs/cgroup/{path}": text for path, text in group_files.items()}
    files["proc/self/cgroup"] = membership
    files["proc/meminfo"] = "MemTotal: 100 kB\nMemAvailable: 50 kB\n"
    assert read_memory(write_tree(tmp_path, files)) == HostMemory(102_400, 9000, available)
