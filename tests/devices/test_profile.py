from dataclasses import replace

import pytest

from edge_devices import ProviderError
from edge_devices.profile import Profile, list_built_in_profiles, load_profile, parse_profile

OWN = """# Our gateway
providers = ["cuda", "cpu"]
precision = "int4"
threads = 3
context = 1024
memory_mb = 2000

[options.cuda]
arena_extend_strategy = "kSameAsRequested"
enable_cuda_graph = true
"""
OPTIONS = {"cuda": {"arena_extend_strategy": "kSameAsRequested", "enable_cuda_graph": True}}
CPU = 'providers = ["cpu"]\n'


def load(tmp_path, content):
    path = tmp_path / "gateway.toml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_profile(path)


@pytest.mark.parametrize("name", list_built_in_profiles())
def test_a_built_in_profile_loads_and_can_be_stored(name):
    profile = load_profile(name.upper())
    assert parse_profile(name, profile.to_settings()) == profile
    assert (profile.memory_mb is None) == (name in ("cpu", "cuda"))


@pytest.mark.parametrize("name", ["cpu", "cuda"])
def test_a_providers_own_profile_has_only_defaults(name):
    assert load_profile(name) == Profile(name, (name,), {}, "int8", None, 4096)


@pytest.mark.parametrize(
    "saved",
    [
        OWN,
        "\ufeff" + OWN,
        OWN.replace("\n", "\r\n"),
        "\n\n" + OWN.replace("\n", "  \n\n"),
        OWN.upper().replace("TRUE", "true"),
    ],
)
def test_a_file_as_users_save_it(tmp_path, saved):
    expected = Profile("gateway", ("cuda", "cpu"), OPTIONS, "int4", 3, 1024, 2000)
    assert load(tmp_path, saved) == expected


def test_only_the_providers_are_required(tmp_path):
    assert load(tmp_path, CPU) == replace(load_profile("cpu"), name="gateway")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "providers must list"),
        ('providers = "cpu"', r'providers = \["cpu"\]'),
        ('providers = ["npu"]', "'npu'. Give one of tensorrt, cuda, cpu"),
        (CPU + "thread = 2", r"thread is not a setting.*Did you mean threads\?$"),
        (CPU + "threads = 2\nThreads = 3", "set twice"),
        (CPU + "threads = 0", "threads is 0. Give a whole number from 1 to 1,024"),
        (CPU + "threads = true", "threads is True"),
        (CPU + 'memory_mb = "4 GB"', "memory_mb is '4 GB'.*without quotes"),
        (CPU + 'precision = "bf16"', "one of int8, int4, fp16, fp32"),
        (CPU + "options = 3", r"under a line \[options\]"),
        (CPU + "[options.cuda]\nenable_cuda_graph = 1", "cuda.enable_cuda_graph is 1. Give true"),
        (CPU + "[options.cuda]\nuser_compute_stream = 1", "cuda.user_compute_stream is not a"),
        (CPU + "[options.cpu]\ncontext = 512", "options.cpu.context is not a setting"),
        (CPU + "threads 2", "not valid TOML.*line 2"),
        (CPU + "x = " + "[" * 20_000, "not valid TOML"),
        (CPU + "#" * 70_000, "more than 65,536 bytes"),
        (CPU.encode("utf-16"), "Save it as UTF-8"),
    ],
    ids=lambda value: repr(value)[:50],
)
def test_a_fault_names_the_file_and_the_cause(tmp_path, content, message):
    with pytest.raises(ProviderError, match=rf"gateway\.toml: .*{message}"):
        load(tmp_path, content)


def test_a_missing_file_or_name(tmp_path):
    with pytest.raises(ProviderError, match=r"absent\.toml: .*No such file"):
        load_profile(tmp_path / "absent.toml")
    with pytest.raises(ProviderError, match=r"'jetson'.*jetson-agx-orin, jetson-orin-nano"):
        load_profile("jetson")
