"""Detects the board and its GPU, and recommends an ONNX Runtime wheel and a profile for them."""

import platform
import re
from dataclasses import dataclass
from pathlib import Path

from edge_devices.host import ROOT, read_system_file
from edge_devices.nvidia import (
    CudaDriver,
    LibraryVersions,
    find_system_libraries,
    parse_version,
    read_driver_version,
)

MIN_ONNXRUNTIME = "1.23"
"""The oldest ONNX Runtime that edge-decode supports, and that a new bundle asks for."""
MIN_JETPACK = 6
MIN_CUDA = 12

# No trial load can find these three: they choose a wheel that is not installed yet.
_FIRST_CUDA_13_WHEEL = "1.27"  # from this version on, PyPI's onnxruntime-gpu needs CUDA 13
_MIN_CUDA_13_CAPABILITY = (7, 5)  # CUDA 13 dropped older GPUs
_JETPACK_BY_L4T = {"32": "4.x", "34": "5.x", "35": "5.x", "36": "6.x", "38": "7.x", "39": "7.x"}

_MIN_AGX_BYTES = 24 << 30  # more memory than any Orin Nano or NX has
_PCI_VENDOR_NVIDIA, _PCI_CLASS_DISPLAY = "0x10de", "0x03"
_TEGRA_RELEASE = re.compile(r"# R(\d+) \(\w+\), REVISION: (\d+\.\d+)")


@dataclass(frozen=True)
class Board:
    model: str | None
    """The product's name. Often None in a container on Arm, which hides the device tree."""
    l4t: str | None
    """The release of Jetson Linux, such as "36.4.3"."""
    jetpack: str | None
    """The JetPack series that this release of Jetson Linux belongs to, such as "6.x"."""
    is_jetson: bool


@dataclass(frozen=True)
class Machine:
    """The facts that decide which wheel and profile fit. `qualify` writes them to its report."""

    system: str
    """The operating system, such as "Linux" or "Darwin"."""
    architecture: str
    board: Board
    has_card: bool
    """Whether an NVIDIA card is on the PCI bus, where it shows even without a driver."""
    driver_release: str | None
    driver: CudaDriver
    libraries: LibraryVersions

    @property
    def has_gpu(self) -> bool:
        """Whether there is an NVIDIA GPU, usable or not."""
        return self.has_card or self.board.is_jetson or bool(self.driver.gpus)

    @property
    def has_old_jetpack(self) -> bool:
        jetpack = self.board.jetpack
        return jetpack is not None and parse_version(jetpack)[0] < MIN_JETPACK

    @property
    def max_cuda(self) -> int:
        """The newest major CUDA version that the driver and all GPUs support. 0 with no driver."""
        newest = parse_version(self.driver.cuda or "0")[0]
        capabilities = (parse_version(gpu.capability) for gpu in self.driver.gpus)
        has_old_gpu = any(capability < _MIN_CUDA_13_CAPABILITY for capability in capabilities)
        return min(newest, 12) if has_old_gpu else newest

    @property
    def supports_cuda(self) -> bool:
        """Whether a GPU here would work, given the right ONNX Runtime wheel."""
        if self.board.is_jetson:
            return not self.has_old_jetpack
        return bool(self.driver.gpus) and self.max_cuda >= MIN_CUDA

    def recommend_profile(self) -> str:
        """Returns the name of the built-in profile that fits this machine best."""
        model = self.board.model or ""
        if self.board.is_jetson and self.supports_cuda:
            is_agx = "AGX" in model or any(gpu.memory > _MIN_AGX_BYTES for gpu in self.driver.gpus)
            return "jetson-agx-orin" if is_agx else "jetson-orin-nano"
        if self.supports_cuda:
            return "cuda-desktop"
        if model.startswith(("Raspberry Pi 5", "Raspberry Pi Compute Module 5")):
            return "raspberry-pi-5"
        return "x86-64" if self.architecture == "x86_64" else "cpu"

    def recommend_install(self, *min_versions: str) -> str:
        """Returns the pip command for an ONNX Runtime that fits, no older than any `min_versions`.

        On a Jetson, JETSON_WHEEL in the command stands for a file. See docs/how-to/gpu.md.
        """
        minimum = max((MIN_ONNXRUNTIME, *min_versions), key=parse_version)
        if not self.supports_cuda:
            return f'pip install "onnxruntime>={minimum}"'
        if self.board.is_jetson:
            # The builds of ONNX Runtime 1.23 for JetPack 6 are compiled against NumPy 1.
            needs_numpy_1 = (self.board.jetpack or "6").startswith("6")
            return "pip install JETSON_WHEEL" + (' "numpy<2"' if needs_numpy_1 else "")
        ceiling = f",<{_FIRST_CUDA_13_WHEEL}" if self.max_cuda == 12 else ""
        return f'pip install "onnxruntime-gpu[cuda,cudnn]>={minimum}{ceiling}"'


def detect_machine(driver: CudaDriver, root: Path = ROOT) -> Machine:
    """Reads the system's files. The caller queries the `driver`, perhaps in another process."""
    return Machine(
        platform.system(),
        platform.machine(),
        _detect_board(root),
        _has_nvidia_card(root),
        read_driver_version(root),
        driver,
        find_system_libraries(root),
    )


def _detect_board(root: Path) -> Board:
    model = _read_board_model(root)
    if release := _TEGRA_RELEASE.match(read_system_file(root / "etc/nv_tegra_release")):
        l4t = f"{release[1]}.{release[2]}"
        return Board(model, l4t, _JETPACK_BY_L4T.get(release[1]), is_jetson=True)
    # In a container without NVIDIA's runtime, the kernel's name is the only sign of a Jetson.
    kernel = read_system_file(root / "proc/sys/kernel/osrelease")
    return Board(model, None, None, is_jetson="Jetson" in (model or "") or "-tegra" in kernel)


def _read_board_model(root: Path) -> str | None:
    # A Raspberry Pi's kernel repeats the model in /proc/cpuinfo, which a container can see.
    cpuinfo = re.search(r"^Model\s*: (.+)$", read_system_file(root / "proc/cpuinfo"), re.MULTILINE)
    return (
        read_system_file(root / "proc/device-tree/model").rstrip("\0")
        or (cpuinfo and cpuinfo[1])
        or read_system_file(root / "sys/class/dmi/id/product_name").strip()
        or None
    )


def _has_nvidia_card(root: Path) -> bool:
    return any(
        read_system_file(device / "vendor").startswith(_PCI_VENDOR_NVIDIA)
        and read_system_file(device / "class").startswith(_PCI_CLASS_DISPLAY)
        for device in root.glob("sys/bus/pci/devices/*")
    )
