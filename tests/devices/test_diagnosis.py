from dataclasses import replace

import numpy as np
import pytest

from edge_devices import diagnosis
from edge_devices.errors import extract_cause
from edge_devices.installation import find_installation
from edge_devices.nvidia import CudaDriver
from tests.devices.systems import compile_library, install_wheel, machine_of, write_tree


@pytest.fixture
def site(tmp_path):
    return tmp_path / "site"


@pytest.fixture
def on(tmp_path, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return lambda name: machine_of(name, tmp_path / name)


@pytest.fixture
def gpu_wheel(site, monkeypatch):
    """Makes a wheel for this CUDA, on a machine where only the named libraries are missing."""

    def make(cuda, missing=()):
        install_wheel(site, "onnxruntime-gpu", "1.23.0")
        linked = {
            "cuda": [f"libcudart.so.{cuda}", "libcudnn.so.9"],
            "tensorrt": ["libnvinfer.so.10"],
        }
        for provider, names in linked.items():
            libraries = [compile_library(site / name) for name in names]
            path = site / f"onnxruntime/capi/libonnxruntime_providers_{provider}.so"
            compile_library(path, "", "-Wl,--no-as-needed", *libraries)
        monkeypatch.setattr(diagnosis, "try_load_library", lambda name: name not in missing)
        return find_installation([str(site)])

    return make


@pytest.mark.parametrize(
    ("system", "cuda", "missing", "cause", "remedy"),
    [
        ("mac", 12, [], "macOS has no CUDA", "Linux"),
        ("x86-virtual-machine", 12, [], "no NVIDIA driver", "Install it"),
        ("jetpack-5", 12, [], "JetPack 5.x is too old", "JetPack 6"),
        ("jetson-container-without-the-runtime", 12, [], "does not load", "--runtime nvidia"),
        ("orin-nano-super", 13, [], "built for CUDA 13", "JETSON_WHEEL"),
        ("desktop-with-a-driver-for-cuda-12", 13, [], "CUDA 12 at most", "<1.27"),
        ("desktop-with-a-gpu-that-cuda-13-dropped", 13, [], "CUDA 12 at most", "<1.27"),
        ("agx-orin", 12, ["libcudnn.so.9"], "libcudnn.so.9 cannot", "built for this JetPack"),
        ("desktop", 12, ["libcudart.so.12"], "built for CUDA 12, not 13.0.88", "[cuda,cudnn]"),
        ("desktop", 13, ["libnvinfer.so.10"], "libnvinfer.so.10", "TensorRT 10 for CUDA 13"),
    ],
)
def test_why_a_provider_did_not_start(on, gpu_wheel, system, cuda, missing, cause, remedy):
    found = diagnosis.diagnose_start("tensorrt", gpu_wheel(cuda, missing), on(system))
    assert cause in found.cause
    assert remedy in found.remedy


def test_cuda_is_not_blamed_for_the_lack_of_tensorrt(on, gpu_wheel):
    installed = gpu_wheel(12, ["libnvinfer.so.10"])
    assert diagnosis.diagnose_start("cuda", installed, on("orin-nano-super")) is None


@pytest.mark.parametrize(
    ("system", "error", "visible", "remedy"),
    [
        ("desktop", "CUDA_ERROR_NO_DEVICE", None, "nvidia-smi"),
        ("desktop", "CUDA_ERROR_NO_DEVICE", "", "CUDA_VISIBLE_DEVICES, which is ''"),
        ("desktop", "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH", "0", "Reboot"),
        ("orin-nano-super", "CUDA_ERROR_NO_DEVICE", None, "groups video and render"),
    ],
)
def test_why_a_driver_shows_no_gpu(on, monkeypatch, system, error, visible, remedy):
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    machine = replace(on(system), driver=CudaDriver("12.6", error=error))
    found = diagnosis.diagnose_start("cuda", find_installation([]), machine)
    assert error in found.cause
    assert remedy in found.remedy


def test_the_cpu_wheel_on_a_gpu_machine_must_go_first(on, site):
    installed = find_installation([str(install_wheel(site, "onnxruntime", "1.32.0"))])
    found = diagnosis.diagnose_build("no CUDA", installed, on("desktop"))
    assert found.remedy.startswith("Run `pip uninstall -y onnxruntime`, then `pip install")


def test_two_wheels_in_one_folder_must_both_go(on, site):
    install_wheel(site, "onnxruntime-gpu", "1.23.0")
    install_wheel(site, "onnxruntime", "1.32.0")
    write_tree(site, {"onnxruntime_genai-1.dist-info/RECORD": "onnxruntime_genai/__init__.py,,"})
    found = diagnosis.diagnose_build(
        "no CUDA", find_installation([str(site)]), on("orin-nano-super")
    )
    assert "onnxruntime 1.32.0 and onnxruntime-gpu 1.23.0 have overwritten" in found.cause
    assert "`pip uninstall -y onnxruntime onnxruntime-gpu`" in found.remedy


def test_a_wheel_hides_one_in_a_later_folder_but_not_itself(on, site, tmp_path):
    install_wheel(site, "onnxruntime", "1.32.0")
    system = install_wheel(tmp_path / "system", "onnxruntime-gpu", "1.23.0")
    (tmp_path / "lib64").symlink_to(site)
    found = diagnosis.find_wheel_conflict(
        find_installation([str(site), str(system)]), on("desktop")
    )
    assert f"hides onnxruntime-gpu 1.23.0 in {system.resolve()}" in found.cause
    assert (
        diagnosis.find_wheel_conflict(
            find_installation([str(site), str(tmp_path / "lib64")]), on("desktop")
        )
        is None
    )


@pytest.mark.skipif(np.__version__ < "2", reason="needs NumPy 2")
@pytest.mark.parametrize(
    ("symbols", "cause"),
    [
        ("numpy.core._multiarray_umath", "was built for NumPy 1"),
        ("numpy._core._multiarray_umath numpy.core._multiarray_umath", "did not load (why)"),
    ],
)
def test_a_wheel_for_numpy_1_is_told_by_its_code(on, site, symbols, cause):
    install_wheel(site, "onnxruntime-gpu", "1.23.0")
    write_tree(site, {"onnxruntime/capi/onnxruntime_pybind11_state.so": symbols})
    found = diagnosis.diagnose_import("why", find_installation([str(site)]), on("orin-nano-super"))
    assert found.cause.startswith(cause)


def test_a_cuda_error_is_dug_out_of_its_templates():
    error = (
        "cuda_call.cc:121 std::conditional_t<THRW, void, Status> CudaCall(ERRTYPE) [with ERRTYPE = "
        "cudaError; bool THRW = true] CUDA failure 2: out of memory ; GPU=0 ; hostname=edge ;"
    )
    assert extract_cause(error) == "CUDA failure 2: out of memory"
    assert extract_cause("no such operator\n") == "no such operator"
