"""Explains why ONNX Runtime or an execution provider did not start, and what to do about it.

ONNX Runtime only logs the cause, and then drops the provider. These functions run after a failure.
They never prevent an attempt, so a mistake in them cannot disable a working GPU.
"""

import os
from dataclasses import dataclass

from edge_devices.errors import extract_cause, suggest_memory_remedy
from edge_devices.installation import RuntimeInstallation, find_installation, try_load_library
from edge_devices.machine import MIN_CUDA, MIN_JETPACK, Machine, detect_machine
from edge_devices.nvidia import parse_version, query_driver

_DRIVER_REMEDIES = {
    "CUDA_ERROR_STUB_LIBRARY": "Take CUDA's stubs folder off LD_LIBRARY_PATH",
    "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH": "Reboot, so that the kernel loads the installed driver",
    "CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE": "Remove cuda-compat, or upgrade the driver",
}
_GENERAL_REMEDY = "Check that the GPU has memory free, and that this ONNX Runtime is built for it"
_CPU_FALLBACK_ERROR = "fallback to CPU EP has been explicitly disabled"  # ONNX Runtime's words


@dataclass(frozen=True)
class Diagnosis:
    cause: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.cause}. {self.remedy}"


# Whole error messages, for this machine


def explain_import_failure(error: Exception) -> str:
    """Returns the message for an `import onnxruntime` that raised `error`."""
    found = diagnose_import(str(error), find_installation(), detect_machine(query_driver()))
    return f"running a model needs ONNX Runtime, which {found}."


def explain_missing_provider(provider: str, ort_name: str, machine: Machine | None = None) -> str:
    """Returns the message for a provider that this build of ONNX Runtime does not include.

    Pass the `machine` if it is known, so that this process need not load the CUDA driver.
    """
    cause = f"this build of ONNX Runtime has no {ort_name}"
    found = diagnose_build(cause, find_installation(), machine or detect_machine(query_driver()))
    return f"device {provider}: {found}, or use device cpu."


def explain_start_failure(provider: str, ort_name: str, error: str) -> str:
    """Returns the message for a provider that is included, but failed to start with `error`."""
    found = diagnose_start(provider, find_installation(), detect_machine(query_driver()))
    found = found or _interpret_error(error)
    return f"device {provider}: {ort_name} did not start: {found}, or use device cpu."


def _interpret_error(error: str) -> Diagnosis:
    """Falls back on ONNX Runtime's own message, for when the machine shows no fault."""
    if _CPU_FALLBACK_ERROR in error:
        return Diagnosis(
            "TensorRT does not take every node of the graph", "Install TensorRT 10, export for cuda"
        )
    return Diagnosis(extract_cause(error), suggest_memory_remedy(error) or _GENERAL_REMEDY)


# Causes and remedies, for any machine


def diagnose_import(error: str, installed: RuntimeInstallation, machine: Machine) -> Diagnosis:
    """Finds why the import failed. The cause continues a sentence whose subject is ONNX Runtime."""
    if installed.has_lost_files:
        cause = "has lost its files, as when one of two wheels is uninstalled"
    elif installed.package is None:
        cause = "is not installed"
    elif installed.needs_older_numpy:
        remedy = 'Run `pip install "numpy<2"`'
        return Diagnosis("was built for NumPy 1, and this is NumPy 2", remedy)
    else:
        cause = f"did not load ({error})"
    return Diagnosis(cause, suggest_reinstall(installed, machine))


def diagnose_build(cause: str, installed: RuntimeInstallation, machine: Machine) -> Diagnosis:
    """Adds to `cause`, which names a GPU provider that the build lacks, any other fault found."""
    if found := _diagnose_hardware(machine):
        then = "and then edge-decode[gpu] in place of this build"
        return Diagnosis(f"{cause}, and {found.cause}", f"{found.remedy}, {then}")
    if found := find_wheel_conflict(installed, machine):
        return Diagnosis(f"{cause}, since {found.cause}", found.remedy)
    return Diagnosis(cause, suggest_reinstall(installed, machine))


def diagnose_start(
    provider: str, installed: RuntimeInstallation, machine: Machine
) -> Diagnosis | None:
    """Finds why "cuda" or "tensorrt", which the build includes, did not start. None if unknown."""
    return (
        _diagnose_hardware(machine)
        or _diagnose_cuda_version(installed, machine)
        or _diagnose_libraries(provider, installed, machine)
    )


def find_wheel_conflict(installed: RuntimeInstallation, machine: Machine) -> Diagnosis | None:
    """Reports ONNX Runtime wheels that overwrite or hide one another."""
    if len(installed.wheels) < 2:
        return None
    first, *others = installed.wheels
    if all(wheel.folder == first.folder for wheel in others):
        cause = f"{' and '.join(map(str, installed.wheels))} have overwritten each other's files"
        return Diagnosis(cause, suggest_reinstall(installed, machine))
    hidden = " and ".join(f"{wheel} in {wheel.folder}" for wheel in others)
    return Diagnosis(f"{first} in {first.folder} hides {hidden}", "Uninstall all but one")


def suggest_reinstall(installed: RuntimeInstallation, machine: Machine) -> str:
    """Returns the remedy for a wrong ONNX Runtime. Wheels share files, so all must go first."""
    names = " ".join(dict.fromkeys(wheel.name for wheel in installed.wheels))
    removal = f"`pip uninstall -y {names}`, then " if names else ""
    if not machine.supports_cuda:
        note = "the wheel of edge-decode[cpu]"
    elif machine.board.is_jetson:
        note = "docs/how-to/gpu.md says which wheel"
    else:
        note = "the wheel of edge-decode[gpu]"
    return f"Run {removal}`{machine.recommend_install()}` ({note})"


def _diagnose_hardware(machine: Machine) -> Diagnosis | None:
    """Finds a fault of the system or the driver, which no other wheel would fix."""
    driver = machine.driver
    if machine.system == "Darwin":
        return Diagnosis("macOS has no CUDA", "Install Linux on a machine with an NVIDIA GPU")
    if machine.has_old_jetpack:
        return Diagnosis(
            f"the CUDA of JetPack {machine.board.jetpack} is too old",
            f"Install JetPack {MIN_JETPACK} or later, which needs an Orin or newer",
        )
    if driver.cuda is None and machine.driver_release:
        flag = "--runtime nvidia" if machine.board.is_jetson else "--gpus all"
        return Diagnosis(
            f"the NVIDIA driver runs, but its library does not load ({driver.error})",
            f"Start the container with {flag}, or install that library",
        )
    if driver.cuda is None:
        remedy = "Install it (in a container, pass the GPU in)"
        return Diagnosis("there is no NVIDIA driver", remedy)
    if not driver.gpus:
        remedy = _suggest_gpu_remedy(machine)
        return Diagnosis(f"the NVIDIA driver shows no GPU ({driver.error})", remedy)
    if parse_version(driver.cuda)[0] < MIN_CUDA:
        return Diagnosis(
            f"the NVIDIA driver runs CUDA {driver.cuda} at most",
            f"Install one for CUDA {MIN_CUDA} or later",
        )
    return None


def _suggest_gpu_remedy(machine: Machine) -> str:
    if remedy := _DRIVER_REMEDIES.get(machine.driver.error or ""):
        return remedy
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return f"Unset CUDA_VISIBLE_DEVICES, which is {visible!r}"
    if machine.board.is_jetson:
        return "Add this user to the groups video and render"
    return "Check that nvidia-smi lists a GPU for this user"


def _diagnose_cuda_version(installed: RuntimeInstallation, machine: Machine) -> Diagnosis | None:
    if (installed.cuda or 0) <= machine.max_cuda:
        return None
    return Diagnosis(
        f"this ONNX Runtime is built for CUDA {installed.cuda}, and the GPU with its driver runs "
        f"CUDA {machine.max_cuda} at most",
        suggest_reinstall(installed, machine),
    )


def _diagnose_libraries(
    provider: str, installed: RuntimeInstallation, machine: Machine
) -> Diagnosis | None:
    """Tries to load each library that the provider links against, and reports those that fail."""
    # The TensorRT provider needs the CUDA provider too.
    names = dict.fromkeys([*installed.list_libraries("cuda"), *installed.list_libraries(provider)])
    missing = [name for name in names if not try_load_library(name)]
    if not missing:
        return None
    cause = f"{', '.join(missing)} cannot be loaded"
    system_cuda = machine.libraries.cuda
    if system_cuda and installed.cuda != parse_version(system_cuda)[0] and "libcudart" in cause:
        cause += f": this ONNX Runtime is built for CUDA {installed.cuda}, not {system_cuda}"
    if machine.board.is_jetson:
        remedy = (
            "Run `sudo apt install nvidia-jetpack`, and use a wheel that was built for this "
            "JetPack (docs/how-to/gpu.md says which)"
        )
    elif all(name.startswith(("libnvinfer", "libnvonnxparser")) for name in missing):
        remedy = (
            f"Install TensorRT {parse_version(missing[0])[0]} for CUDA {installed.cuda}, with its "
            "lib folder on LD_LIBRARY_PATH"
        )
    else:
        remedy = f"Run `{machine.recommend_install()}`, which brings CUDA and cuDNN"
    return Diagnosis(cause, remedy)
