"""Why ONNX Runtime or one of its providers does not start here, and what to do about it.

ONNX Runtime only logs such a cause, and then drops the provider. These functions explain a failure
that has happened. They never prevent an attempt, so a mistake in them cannot cost a working GPU.
"""

import os
from dataclasses import dataclass

from edge_devices.probing.libraries import numbers
from edge_devices.probing.linking import load_error
from edge_devices.probing.machine import OLDEST_CUDA, OLDEST_JETPACK, Machine
from edge_devices.probing.wheels import Installation

_DRIVER_REMEDIES = {
    "CUDA_ERROR_STUB_LIBRARY": "Take CUDA's stubs folder off LD_LIBRARY_PATH",
    "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH": "Reboot, so that the kernel loads the installed driver",
    "CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE": "Remove cuda-compat, or upgrade the driver",
}


@dataclass(frozen=True)
class Obstacle:
    cause: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.cause}. {self.remedy}"


def reinstall(installed: Installation, machine: Machine) -> str:
    """The remedy for a wrong ONNX Runtime. Wheels share files, so all of them must go first."""
    names = " ".join(dict.fromkeys(wheel.name for wheel in installed.wheels))
    removal = f"`pip uninstall -y {names}`, then " if names else ""
    if not machine.suits_cuda:
        note = "the wheel of edge-decode[cpu]"
    elif machine.board.is_jetson:
        note = "docs/jetson.md says which wheel"
    else:
        note = "the wheel of edge-decode[gpu]"
    return f"Run {removal}`{machine.install_command()}` ({note})"


def clash(installed: Installation, machine: Machine) -> Obstacle | None:
    if len(installed.wheels) < 2:
        return None
    first, *others = installed.wheels
    if all(wheel.folder == first.folder for wheel in others):
        cause = f"{' and '.join(map(str, installed.wheels))} have overwritten each other's files"
        return Obstacle(cause, reinstall(installed, machine))
    hidden = " and ".join(f"{wheel} in {wheel.folder}" for wheel in others)
    return Obstacle(f"{first} in {first.folder} hides {hidden}", "Uninstall all but one")


def import_obstacle(error: str, installed: Installation, machine: Machine) -> Obstacle:
    """Why `import onnxruntime` failed with these words. The cause follows "ONNX Runtime"."""
    if installed.is_gutted:
        cause = "has lost its files, as when one of two wheels is uninstalled"
    elif installed.package is None:
        cause = "is not installed"
    elif installed.needs_older_numpy:
        return Obstacle("was built for NumPy 1, and this is NumPy 2", 'Run `pip install "numpy<2"`')
    else:
        cause = f"did not load ({error})"
    return Obstacle(cause, reinstall(installed, machine))


def build_obstacle(lack: str, installed: Installation, machine: Machine) -> Obstacle:
    """`lack` says which GPU provider this build has not. Another wheel may not be enough."""
    if found := _hardware_obstacle(machine):
        then = "and then edge-decode[gpu] in place of this build"
        return Obstacle(f"{lack}, and {found.cause}", f"{found.remedy}, {then}")
    if found := clash(installed, machine):
        return Obstacle(f"{lack}, since {found.cause}", found.remedy)
    return Obstacle(lack, reinstall(installed, machine))


def start_obstacle(provider: str, installed: Installation, machine: Machine) -> Obstacle | None:
    """Why "cuda" or "tensorrt", which this build has, did not start. None if nothing shows."""
    return (
        _hardware_obstacle(machine)
        or _newer_cuda(installed, machine)
        or _missing_libraries(provider, installed, machine)
    )


def _hardware_obstacle(machine: Machine) -> Obstacle | None:
    """What no wheel would mend."""
    driver = machine.driver
    if machine.system == "Darwin":
        return Obstacle("macOS has no CUDA", "Install Linux on a machine with an NVIDIA GPU")
    if machine.has_old_jetpack:
        return Obstacle(
            f"the CUDA of JetPack {machine.board.jetpack} is too old",
            f"Install JetPack {OLDEST_JETPACK} or later, which needs an Orin or newer",
        )
    if driver.cuda is None and machine.driver_release:
        flag = "--runtime nvidia" if machine.board.is_jetson else "--gpus all"
        return Obstacle(
            f"the NVIDIA driver runs, but its library does not load ({driver.error})",
            f"Start the container with {flag}, or install that library",
        )
    if driver.cuda is None:
        return Obstacle("there is no NVIDIA driver", "Install it (in a container, pass the GPU in)")
    if not driver.gpus:
        return Obstacle(f"the NVIDIA driver shows no GPU ({driver.error})", _gpu_remedy(machine))
    if numbers(driver.cuda)[0] < OLDEST_CUDA:
        return Obstacle(
            f"the NVIDIA driver runs CUDA {driver.cuda} at most",
            f"Install one for CUDA {OLDEST_CUDA} or later",
        )
    return None


def _gpu_remedy(machine: Machine) -> str:
    if remedy := _DRIVER_REMEDIES.get(machine.driver.error or ""):
        return remedy
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return f"Unset CUDA_VISIBLE_DEVICES, which is {visible!r}"
    if machine.board.is_jetson:
        return "Add this user to the groups video and render"
    return "See that nvidia-smi lists one for this user"


def _newer_cuda(installed: Installation, machine: Machine) -> Obstacle | None:
    if (installed.cuda or 0) <= machine.newest_cuda:
        return None
    return Obstacle(
        f"this ONNX Runtime is built for CUDA {installed.cuda}, and the GPU with its driver runs "
        f"CUDA {machine.newest_cuda} at most",
        reinstall(installed, machine),
    )


def _missing_libraries(provider: str, installed: Installation, machine: Machine) -> Obstacle | None:
    # TensorRT's provider stands on CUDA's.
    names = dict.fromkeys([*installed.libraries_of("cuda"), *installed.libraries_of(provider)])
    missing = [name for name in names if load_error(name)]
    if not missing:
        return None
    cause = f"{', '.join(missing)} cannot be loaded"
    present = machine.libraries.cuda
    if present and installed.cuda != numbers(present)[0] and "libcudart" in cause:
        cause += f": this ONNX Runtime is built for CUDA {installed.cuda}, not {present}"
    if machine.board.is_jetson:
        remedy = (
            "Run `sudo apt install nvidia-jetpack`, and use a wheel that was built for this "
            "JetPack (docs/jetson.md says which)"
        )
    elif all(name.startswith(("libnvinfer", "libnvonnxparser")) for name in missing):
        remedy = (
            f"Install TensorRT {numbers(missing[0])[0]} for CUDA {installed.cuda}, with its lib "
            "folder on LD_LIBRARY_PATH"
        )
    else:
        remedy = f"Run `{machine.install_command()}`, which brings CUDA and cuDNN"
    return Obstacle(cause, remedy)
