"""An Arm device compiles nothing: all that it installs is there as a wheel."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import uv

ROOT = Path(__file__).parent.parent
PROJECT = ROOT / "pyproject.toml"
# Python's version and glibc's.
JETPACK_6 = "3.10", "2_35"
DEVICES = {
    "JetPack 6": JETPACK_6,
    "Raspberry Pi OS 12": ("3.11", "2_36"),
    "Raspberry Pi OS 13": ("3.13", "2_40"),
    "the newest Python": ("3.14", "2_36"),
}


def resolve(device, *arguments, requirements=""):
    python, glibc = device
    target = "--python-version", python, "--python-platform", f"aarch64-manylinux_{glibc}"
    options = "--quiet", "--no-header", "--no-annotate", "--only-binary=:all:"
    command = [uv.find_uv_bin(), "pip", "compile", *target, *options, *arguments, "-"]
    return subprocess.run(command, input=requirements, capture_output=True, text=True)


def versions(done):
    assert done.returncode == 0, done.stderr
    return dict(line.split("==") for line in done.stdout.splitlines() if "==" in line)


@pytest.mark.parametrize("device", DEVICES)
def test_every_dependency_has_a_wheel(device):
    numpy = "numpy==1.26.*" if DEVICES[device] == JETPACK_6 else ""
    extras = "--extra=cpu", "--extra=server"
    found = versions(resolve(DEVICES[device], PROJECT, *extras, requirements=numpy))
    assert found.keys() >= {"numba", "onnxruntime", "uvicorn"}


def test_the_base_leaves_jetpacks_runtime_alone():
    found = versions(resolve(JETPACK_6, PROJECT))
    assert "numba" in found
    assert not any(name.startswith("onnxruntime") for name in found)


def test_the_gpu_extra_is_refused_on_jetpack_6():
    """PyPI has no build for it. An extra that installed none, or the CPU's, would mislead."""
    refused = resolve(JETPACK_6, PROJECT, "--extra=gpu")
    assert refused.returncode == 1
    assert "onnxruntime-gpu" in refused.stderr


@pytest.fixture
def jetson_wheel(tmp_path):
    """As much of a Jetson's ONNX Runtime as an installer reads."""
    path = tmp_path / "onnxruntime_gpu-1.23.0-cp310-cp310-linux_aarch64.whl"
    metadata = "Metadata-Version: 2.1\nName: onnxruntime-gpu\nVersion: 1.23.0\n"
    info = "onnxruntime_gpu-1.23.0.dist-info"
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr(f"{info}/METADATA", f"{metadata}Requires-Dist: flatbuffers\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nTag: cp310-cp310-linux_aarch64\n")
    return path


def test_a_kit_for_a_jetson_is_complete(tiny_bundle, jetson_wheel, tmp_path):
    tags = "linux", "manylinux2014", "manylinux_2_28"
    target = "--python-version=3.10", *(f"--platform={tag}_aarch64" for tag in tags)
    command = [ROOT / "scripts/offline-kit", tiny_bundle, tmp_path / "kit", jetson_wheel]
    subprocess.run(
        [*command, "numpy<2", *target], env=os.environ | {"PYTHON": sys.executable}, check=True
    )

    wheels = tmp_path / "kit" / "wheels"
    offline = "--no-index", f"--find-links={wheels}"
    found = versions(resolve(JETPACK_6, *offline, requirements="edge-decode[gpu]"))
    assert found["numpy"].startswith("1.26.")
    assert list(wheels.glob("onnxruntime*")) == [wheels / jetson_wheel.name]
