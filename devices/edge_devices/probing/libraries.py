"""The releases of NVIDIA's software: those that are installed, and those that a process loaded."""

import ctypes
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from edge_devices.probing.files import ROOT, text_of
from edge_devices.probing.gpus import cuda_release

_NAMES = ("cudart", "cudnn", "nvinfer")
_MAJORS = range(20, 7, -1)
_FOLDERS = ("usr/local/cuda/lib64", "usr/lib/*-linux-gnu", "usr/lib64", "usr/lib")


@dataclass(frozen=True)
class Libraries:
    """Each is a dotted release, or None where the library was not found."""

    cuda: str | None
    cudnn: str | None
    tensorrt: str | None


def driver_release(root: Path = ROOT) -> str | None:
    """That of the kernel's module, such as "540.4.0". A container sees its host's."""
    release = re.search(r" (\d+(\.\d+)+) ", text_of(root / "proc/driver/nvidia/version"))
    return release[1] if release else None


def installed_libraries(root: Path = ROOT) -> Libraries:
    """The system's newest, by the names of their files: a runtime image has no headers."""
    return Libraries(*(_newest(root, name) for name in _NAMES))


def loaded_libraries() -> Libraries:
    """Those in this process, in their own words, wherever they came from."""
    cudart, cudnn, nvinfer = map(_loaded, _NAMES)
    return Libraries(
        _cuda_release(cudart) if cudart else None,
        _packed_release(cudnn.cudnnGetVersion()) if cudnn else None,
        _packed_release(nvinfer.getInferLibVersion()) if nvinfer else None,
    )


def numbers(release: str) -> tuple[int, ...]:
    """For comparing: "12.6" is (12, 6), and "6.x" is (6,)."""
    return tuple(map(int, re.findall(r"\d+", release)))


def _newest(root: Path, name: str) -> str | None:
    prefix = f"lib{name}.so."
    files = (file for folder in _FOLDERS for file in root.glob(f"{folder}/{prefix}[0-9]*"))
    return max((file.name.removeprefix(prefix) for file in files), key=numbers, default=None)


def _loaded(name: str) -> ctypes.CDLL | None:
    for major in _MAJORS:
        with suppress(OSError):
            return ctypes.CDLL(f"lib{name}.so.{major}", os.RTLD_NOLOAD)
    return None


def _cuda_release(cudart: ctypes.CDLL) -> str | None:
    number = ctypes.c_int()
    cudart.cudaRuntimeGetVersion(ctypes.byref(number))
    return cuda_release(number.value) if number.value else None


def _packed_release(number: int) -> str:
    """8906 is "8.9.6". From cuDNN 9 and TensorRT 10 on, the minor has two digits: 90300."""
    major, rest = divmod(number, 10_000 if number >= 90_000 else 1_000)
    return f"{major}.{rest // 100}.{rest % 100}"
