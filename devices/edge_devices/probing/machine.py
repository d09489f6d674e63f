"""The facts that decide which ONNX Runtime and which profile fit a machine."""

import platform
from dataclasses import dataclass
from pathlib import Path

from edge_devices.probing.board import Board, board, has_nvidia_card
from edge_devices.probing.files import ROOT
from edge_devices.probing.gpus import Driver
from edge_devices.probing.libraries import Libraries, driver_release, installed_libraries, numbers

OLDEST_RUNTIME = "1.23"
OLDEST_JETPACK = 6
OLDEST_CUDA = 12

_CUDA_13_RUNTIME = "1.27"  # from this release on, the published GPU wheels need CUDA 13
_CUDA_13_CAPABILITY = (7, 5)  # CUDA 13 dropped older GPUs
_AGX_BYTES = 24 << 30  # no Orin Nano or NX has so much


@dataclass(frozen=True)
class Machine:
    system: str
    """Such as "Linux" or "Darwin"."""
    architecture: str
    board: Board
    has_card: bool
    driver_release: str | None
    driver: Driver
    libraries: Libraries

    @property
    def has_gpu(self) -> bool:
        """One of NVIDIA's, usable or not."""
        return self.has_card or self.board.is_jetson or bool(self.driver.gpus)

    @property
    def has_old_jetpack(self) -> bool:
        jetpack = self.board.jetpack
        return jetpack is not None and numbers(jetpack)[0] < OLDEST_JETPACK

    @property
    def newest_cuda(self) -> int:
        """The newest major release that both the driver and the GPUs run. 0 without a driver."""
        newest = numbers(self.driver.cuda or "0")[0]
        is_old = any(numbers(gpu.capability) < _CUDA_13_CAPABILITY for gpu in self.driver.gpus)
        return min(newest, 12) if is_old else newest

    @property
    def suits_cuda(self) -> bool:
        """Whether the right wheel would run on a GPU here."""
        if self.board.is_jetson:
            return not self.has_old_jetpack
        return bool(self.driver.gpus) and self.newest_cuda >= OLDEST_CUDA

    @property
    def profile(self) -> str:
        """The name of the built-in profile that fits best."""
        model = self.board.model or ""
        if self.board.is_jetson and self.suits_cuda:
            is_agx = "AGX" in model or any(gpu.memory > _AGX_BYTES for gpu in self.driver.gpus)
            return "jetson-agx-orin" if is_agx else "jetson-orin-nano"
        if self.suits_cuda:
            return "cuda-desktop"
        if model.startswith(("Raspberry Pi 5", "Raspberry Pi Compute Module 5")):
            return "raspberry-pi-5"
        return "x86-64" if self.architecture == "x86_64" else "cpu"

    def install_command(self, *needed: str) -> str:
        """For an ONNX Runtime that fits, and is no older than any `needed` release.

        JETSON_WHEEL stands for a file; see docs/jetson.md.
        """
        least = max((OLDEST_RUNTIME, *needed), key=lambda text: [*map(int, text.split("."))])
        if not self.suits_cuda:
            return f'pip install "onnxruntime>={least}"'
        if self.board.is_jetson:
            needs_numpy_1 = (self.board.jetpack or "6").startswith("6")  # as its builds of 1.23 do
            return "pip install JETSON_WHEEL" + (' "numpy<2"' if needs_numpy_1 else "")
        ceiling = f",<{_CUDA_13_RUNTIME}" if self.newest_cuda == 12 else ""
        return f'pip install "onnxruntime-gpu[cuda,cudnn]>={least}{ceiling}"'


def machine(driver: Driver, root: Path = ROOT) -> Machine:
    return Machine(
        platform.system(),
        platform.machine(),
        board(root),
        has_nvidia_card(root),
        driver_release(root),
        driver,
        installed_libraries(root),
    )
