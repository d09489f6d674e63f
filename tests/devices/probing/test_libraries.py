"""The calls into NVIDIA's libraries, on stand-ins. Each is loaded in a process of its own."""

import ctypes
import re
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from edge_decode.doctor.isolation import isolated
from edge_devices.probing.gpus import Driver, Gpu, driver, free_memory
from edge_devices.probing.libraries import Libraries, loaded_libraries
from edge_devices.probing.linking import needed
from tests.devices.probing.systems import compile_library


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    return tmp_path


@pytest.fixture
def mock_driver(folder):
    compile_library(folder / "libcuda.so.1", Path(__file__).with_name("driver.c").read_text())


def test_the_driver_tells_of_its_gpus(mock_driver):
    assert isolated(driver, 60) == Driver("13.2", (Gpu("Orin", "8.7", 8 << 30, True),))
    assert isolated(free_memory, 60) == 6 << 30


@pytest.mark.parametrize(("status", "error"), [(100, "CUDA_ERROR_NO_DEVICE"), (7, "CUDA error 7")])
def test_a_driver_that_does_not_start_gives_its_error(mock_driver, monkeypatch, status, error):
    monkeypatch.setenv("MOCK_CUDA_ERROR", str(status))
    assert isolated(driver, 60) == Driver("13.2", error=error)


def test_a_damaged_driver_gives_the_loaders_words(folder):
    (folder / "libcuda.so.1").write_text("")
    found = isolated(driver, 60)
    assert (found.cuda, found.gpus) == (None, ())
    assert "libcuda.so.1" in found.error


@pytest.mark.parametrize(
    ("cudnn", "tensorrt", "releases"),
    [(90300, 100300, ("9.3.0", "10.3.0")), (8906, 8602, ("8.9.6", "8.6.2"))],
)
def test_only_loaded_libraries_are_asked_their_releases(folder, cudnn, tensorrt, releases):
    sources = {
        "libcudart.so.12": "int cudaRuntimeGetVersion(int *v) { *v = 12060; return 0; }",
        "libcudnn.so.9": f"long cudnnGetVersion(void) {{ return {cudnn}; }}",
        "libnvinfer.so.10": f"int getInferLibVersion(void) {{ return {tensorrt}; }}",
    }
    for name, source in sources.items():
        compile_library(folder / name, source)
    before, after = isolated(partial(_before_and_after_loading, list(sources)), 60)
    assert before == Libraries(None, None, None)
    assert after == Libraries("12.6", *releases)


def _before_and_after_loading(names):
    before = loaded_libraries()
    for name in names:
        ctypes.CDLL(name)
    return before, loaded_libraries()


def test_needed_libraries_are_those_that_readelf_lists(tmp_path):
    ours = compile_library(tmp_path / "libours.so.1", "", "-Wl,--no-as-needed", "-lm")
    for library in [ours, *Path(np.__file__).parent.glob("*core/*.so")]:
        listing = subprocess.check_output(["readelf", "-d", library], text=True)
        assert needed(library) == re.findall(r"\(NEEDED\).*\[(.+)\]", listing)
    assert "libm.so.6" in needed(ours)


def test_what_is_no_library_needs_none(tmp_path):
    whole = compile_library(tmp_path / "libours.so.1").read_bytes()
    for content in (b"", b"text" * 99, whole[:200]):
        (tmp_path / "damaged").write_bytes(content)
        assert needed(tmp_path / "damaged") == []
    assert needed(tmp_path / "absent") == []
