"""A sealed device answers without root, a writable disk, a network or compiling a kernel."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from edge_decode.bundle.signatures import generate_key
from edge_decode.tools.install import install
from edge_decode.tools.sign import sign
from tests.decode.tools.updates.bundles import make_bundle
from tests.namespaces import require_namespaces

UNITS = sorted((Path(__file__).parent.parent / "examples/appliance").glob("edge-decode.*"))

# Each mount is made read-only in the test's own namespace alone. The inner one drops root.
SEAL = """
cut -d' ' -f5 /proc/self/mountinfo | grep -v '^/proc' | while read -r place; do
    mount -o remount,bind,ro "$place" 2>/dev/null
done
exec unshare --map-user=1000 --map-group=1000 "$@"
"""
RUN = """
import os, sys
from numba.core import event
from edge_decode.cli import main

assert os.getuid() == 1000
assert not any(os.access(place, os.W_OK) for place in (".", "/tmp", sys.prefix, os.environ["HOME"]))
with event.install_recorder("numba:compile") as compiles:
    assert not main(standalone_mode=False)
assert not compiles.buffer
"""


def test_a_sealed_device_answers(tmp_path):
    unshare = require_namespaces()
    if not shutil.which("strace"):
        pytest.skip("needs strace")
    public = generate_key(tmp_path / "key.pem")
    sign(make_bundle(tmp_path / "release", event="disk full"), tmp_path / "key.pem")
    install(tmp_path / "release", tmp_path / "bundle", public)
    cache = [sys.executable, "-c", "from edge_decode.cli import main; main()", "cache-kernels"]
    subprocess.run(cache, check=True, capture_output=True)

    trace = ["strace", "--seccomp-bpf", "-fqq", "-e", "trace=%network", "-e", "signal=none"]
    run = ["run", "bundle", "--jsonl", "--grammar", "event", "--trusted-key", public]
    sealed = [*unshare, "sh", "-c", SEAL, "sh", "env", "-u", "ORT_DISABLE_TELEMETRY", *trace]
    command = [*sealed, sys.executable, "-c", RUN, *run]
    done = subprocess.run(command, input="a\nb\n", cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert re.fullmatch("Running on cpu .*\n", done.stderr)  # strace would print any socket there
    assert [json.loads(line)["value"] for line in done.stdout.splitlines()] == ["disk full"] * 2


def test_the_sandbox_leaves_cuda_what_it_needs():
    service = next(unit for unit in UNITS if unit.suffix == ".service")
    settings = dict(re.findall(r"^(\w+)=(.*)", service.read_text(), re.MULTILINE))
    assert settings["RestrictAddressFamilies"] == "AF_UNIX"
    assert settings["SupplementaryGroups"].split() == ["video", "render"]
    # Each of these hides its devices or its folder in /proc, or forbids the code that it loads.
    harmful = {"PrivateDevices", "ProtectClock", "ProcSubset", "MemoryDenyWriteExecute"}
    assert not harmful & settings.keys()
    assert settings["Environment"] == "EDGE_DECODE_ENGINE_DIR=/opt/edge-decode/engines"


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
def test_systemd_accepts_the_units(tmp_path):
    program = "/opt/edge-decode/venv/bin/edge-decode"
    for unit in UNITS:
        (tmp_path / unit.name).write_text(unit.read_text().replace(program, sys.executable))
    command = ["systemd-analyze", "verify", *tmp_path.iterdir()]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0 and "edge-decode" not in done.stderr, done.stderr
