"""The calls into NVIDIA's libraries, on mocks. Each is loaded in a process of its own."""

import ctypes
from functools import partial
from pathlib import Path

import pytest

from edge_decode.tools.doctor.isolation import run_isolated
from edge_devices.nvidia import (
    CudaDriver,
    Gpu,
    LibraryVersions,
    query_driver,
    query_free_memory,
    query_loaded_libraries,
)
from tests.devices.systems import compile_library


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    return tmp_path


@pytest.fixture
def mock_driver(folder):
    compile_library(folder / "libcuda.so.1", Path(__file__).with_name("driver.c").read_text())


def test_the_driver_tells_of_its_gpus(mock_driver):
    assert run_isolated(query_driver, 60) == CudaDriver(
        "13.2", (Gpu("Orin", "8.7", 8 << 30, True),)
    )
    assert run_isolated(query_free_memory, 60) == 6 << 30


@pytest.mark.parametrize(("status", "error"), [(100, "CUDA_ERROR_NO_DEVICE"), (7, "CUDA error 7")])
def test_a_driver_that_does_not_start_gives_its_error(mock_driver, monkeypatch, status, error):
    monkeypatch.setenv("MOCK_CUDA_ERROR", str(status))
    assert run_isolated(query_driver, 60) == CudaDriver("13.2", error=error)


def test_a_damaged_driver_gives_the_loaders_words(folder):
    (folder / "libcuda.so.1").write_text("")
    found = run_isolated(query_driver, 60)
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
    before, after = run_isolated(partial(_before_and_after_loading, list(sources)), 60)
    assert before == LibraryVersions(None, None, None)
    assert after == LibraryVersions("12.6", *releases)


def _before_and_after_loading(names):
    before = query_loaded_libraries()
    for name in names:
        ctypes.CDLL(name)
    return before, query_loaded_libraries()
