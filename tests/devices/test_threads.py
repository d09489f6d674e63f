import pytest

from edge_devices import threads
from edge_devices.cgroups import cpu_quota, memory_limit
from tests.devices.probing.systems import write_tree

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


@pytest.mark.parametrize("name", SYSTEMS)
def test_limits_of_a_control_group(tmp_path, name):
    groups, files, quota, memory = SYSTEMS[name]
    files = {f"sys/fs/cgroup/{path}": text for path, text in files.items()}
    write_tree(tmp_path, {"proc/self/cgroup": groups, **files})
    assert (cpu_quota(tmp_path), memory_limit(tmp_path)) == (quota, memory)


def test_a_system_without_control_groups(tmp_path):
    assert (cpu_quota(tmp_path), memory_limit(tmp_path)) == (None, None)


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
def test_the_tightest_limit_sets_the_threads(monkeypatch, quota, most, expected):
    monkeypatch.setattr(threads, "_cores", lambda: 8)
    monkeypatch.setattr(threads, "cpu_quota", lambda: quota)
    assert threads.thread_limit(most) == expected


def test_sibling_cpus_count_as_one_core(tmp_path):
    for cpu, siblings in enumerate(["0,2", "1,3", "0,2", "1,3"]):
        (tmp_path / f"cpu{cpu}" / "topology").mkdir(parents=True)
        (tmp_path / f"cpu{cpu}" / "topology" / "thread_siblings_list").write_text(siblings)
    assert threads.count_cores({0, 1, 2, 3}, tmp_path) == 2
    assert threads.count_cores({0, 2}, tmp_path) == 1
    assert threads.count_cores({0, 1, 2}, tmp_path / "no sysfs") == 3
