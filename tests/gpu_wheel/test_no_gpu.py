"""The command line, with the GPU wheel on a machine where CUDA cannot start."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.gpu_wheel.libraries import MOCK

CAUSES = {
    "no driver": "there is no NVIDIA driver",
    "no toolkit": "libcublas",
    "no device": "shows no GPU",
    "old driver": "11.4",
}
ERRORS = {"no device": "100", "old driver": "35"}


def run(bundle, device, environment):
    command = [
        Path(sys.executable).with_name("edge-decode"),
        "run",
        bundle,
        "Hello",
        "--device",
        device,
    ]
    return subprocess.run(
        [*command, "--max-tokens", "4"],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )


@pytest.fixture(params=CAUSES)
def machine(request, tmp_path):
    """The environment that makes such a machine, and words that must explain it."""
    if request.param in ERRORS:
        return {"MOCK_CUDA_ERROR": ERRORS[request.param]}, CAUSES[request.param]
    cache = subprocess.check_output(["/sbin/ldconfig", "-p"], text=True)
    if "libcuda.so" in cache or "libcublas" in cache:
        pytest.skip("this machine has NVIDIA's real libraries")
    if request.param == "no toolkit":
        (tmp_path / "libcuda.so.1").symlink_to(Path(os.environ["LD_LIBRARY_PATH"], MOCK))
    return {"LD_LIBRARY_PATH": str(tmp_path)}, CAUSES[request.param]


def test_cuda_fails_with_the_cause_and_the_remedy(tiny_bundle, machine):
    environment, cause = machine
    done = run(tiny_bundle, "cuda", environment)
    assert (done.returncode, done.stdout) == (1, "")
    (message,) = done.stderr.splitlines()
    assert cause in message
    assert "device cpu" in message
    assert "onnxruntime_src" not in message


def test_auto_answers_on_the_cpu_and_says_why(tiny_bundle, machine):
    environment, cause = machine
    done = run(tiny_bundle, "auto", environment)
    assert done.stdout
    assert "Running on cpu" in done.stderr
    assert cause in done.stderr
