"""Makes the machines of systems.yaml, and installations of ONNX Runtime to put on them."""

import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from edge_devices.machine import detect_machine
from edge_devices.nvidia import CudaDriver, Gpu

SYSTEMS = yaml.safe_load(Path(__file__).with_name("systems.yaml").read_text())


def write_tree(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)
    return root


def machine_of(name, root):
    system = SYSTEMS[name]
    told = system.get("driver", {"cuda": None, "gpus": []})
    driver = CudaDriver(told["cuda"], tuple(Gpu(*gpu) for gpu in told["gpus"]))
    found = detect_machine(driver, write_tree(root, system["files"]))
    return replace(found, system=system.get("system", "Linux"), architecture=system["architecture"])


def install_wheel(site, name, version, code=""):
    record = f"{name.replace('-', '_')}-{version}.dist-info/RECORD"
    return write_tree(
        site, {record: "onnxruntime/__init__.py,,\n", "onnxruntime/__init__.py": code}
    )


def compile_library(path, source="", *flags):
    """Its soname is its file's name."""
    if not (shutil.which("gcc") and shutil.which("readelf")):
        pytest.skip("needs gcc and GNU binutils")
    path.parent.mkdir(parents=True, exist_ok=True)
    command = ["gcc", "-shared", "-fPIC", f"-Wl,-soname,{path.name}", "-o", path, "-xc", "-"]
    subprocess.run([*command, "-xnone", *flags], input=source.encode(), check=True)
    return path
