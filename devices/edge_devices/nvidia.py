"""NVIDIA's GPUs and driver, and the versions of CUDA, cuDNN and TensorRT.

GPUs are listed through the CUDA driver API, because a Jetson has only part of NVML.
"""

import ctypes
import os
import re
from contextlib import suppress
from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p
from dataclasses import dataclass
from pathlib import Path

from edge_devices.host import ROOT, read_system_file

_DRIVER_LIBRARY = "libcuda.so.1"
_INTEGRATED, _CAPABILITY_MAJOR, _CAPABILITY_MINOR = 18, 75, 76  # values of CUdevice_attribute
_MAX_NAME_BYTES = 256

_LIBRARY_NAMES = ("cudart", "cudnn", "nvinfer")  # in the order of the fields of LibraryVersions
_LIBRARY_FOLDERS = ("usr/local/cuda/lib64", "usr/lib/*-linux-gnu", "usr/lib64", "usr/lib")
_SONAME_VERSIONS = range(20, 7, -1)


def parse_version(version: str) -> tuple[int, ...]:
    """Returns a version's numbers, for comparing: "12.6" is (12, 6), and "6.x" is (6,)."""
    return tuple(map(int, re.findall(r"\d+", version)))


# The driver and its GPUs


@dataclass(frozen=True)
class Gpu:
    name: str
    capability: str
    """The compute capability, such as "8.7"."""
    memory: int
    """The total memory, in bytes."""
    integrated: bool
    """Whether the GPU shares the host's main memory, as on a Jetson."""


@dataclass(frozen=True)
class CudaDriver:
    cuda: str | None
    """The newest CUDA that the driver supports, such as "12.6". None if there is no driver."""
    gpus: tuple[Gpu, ...] = ()
    """The GPUs that this process may use, in the order of CUDA's device ids."""
    error: str | None = None
    """Why there are no GPUs: the name of a CUDA error, or the dynamic loader's message."""


class _DriverCallError(Exception):
    """A call to the CUDA driver failed. The message is the name of the CUDA error."""


def query_driver() -> CudaDriver:
    """Initializes the driver and lists its GPUs. A child forked after this cannot use CUDA."""
    try:
        library = ctypes.CDLL(_DRIVER_LIBRARY)
    except OSError as error:
        return CudaDriver(None, error=str(error))
    version, count = c_int(), c_int()
    library.cuDriverGetVersion(byref(version))
    cuda = _format_cuda_version(version.value)
    try:
        _call(library, "cuInit", 0)
        _call(library, "cuDeviceGetCount", byref(count))
        return CudaDriver(cuda, tuple(_query_gpu(library, index) for index in range(count.value)))
    except _DriverCallError as error:
        return CudaDriver(cuda, error=str(error))


def query_free_memory() -> int | None:
    """Creates a CUDA context on the first GPU, and returns the bytes left. None if that fails."""
    library = ctypes.CDLL(_DRIVER_LIBRARY)
    context, free, total = c_void_p(), c_size_t(), c_size_t()
    try:
        _call(library, "cuDevicePrimaryCtxRetain", byref(context), _get_device(library, 0))
        _call(library, "cuCtxSetCurrent", context)
        _call(library, "cuMemGetInfo_v2", byref(free), byref(total))
    except _DriverCallError:
        return None
    return free.value


def read_driver_version(root: Path = ROOT) -> str | None:
    """Returns the kernel module's version, such as "540.4.0". A container sees its host's."""
    version = re.search(r" (\d+(\.\d+)+) ", read_system_file(root / "proc/driver/nvidia/version"))
    return version[1] if version else None


def _query_gpu(library: ctypes.CDLL, index: int) -> Gpu:
    device = _get_device(library, index)
    name, memory = ctypes.create_string_buffer(_MAX_NAME_BYTES), c_size_t()
    _call(library, "cuDeviceGetName", name, _MAX_NAME_BYTES, device)
    _call(library, "cuDeviceTotalMem_v2", byref(memory), device)

    def get_attribute(attribute: int) -> int:
        value = c_int()
        _call(library, "cuDeviceGetAttribute", byref(value), attribute, device)
        return value.value

    capability = f"{get_attribute(_CAPABILITY_MAJOR)}.{get_attribute(_CAPABILITY_MINOR)}"
    return Gpu(name.value.decode(), capability, memory.value, bool(get_attribute(_INTEGRATED)))


def _get_device(library: ctypes.CDLL, index: int) -> c_int:
    device = c_int()
    _call(library, "cuDeviceGet", byref(device), index)
    return device


def _call(library: ctypes.CDLL, function: str, *arguments: object) -> None:
    if status := library[function](*arguments):
        name = c_char_p()
        library.cuGetErrorName(status, byref(name))
        raise _DriverCallError(name.value.decode() if name.value else f"CUDA error {status}")


# CUDA, cuDNN and TensorRT


@dataclass(frozen=True)
class LibraryVersions:
    """Dotted versions. Each is None if the library was not found."""

    cuda: str | None
    cudnn: str | None
    tensorrt: str | None


def find_system_libraries(root: Path = ROOT) -> LibraryVersions:
    """Returns the newest versions in the system's library folders.

    They are read from the file names, because a runtime container image has no headers.
    """
    return LibraryVersions(*(_find_newest_version(root, name) for name in _LIBRARY_NAMES))


def query_loaded_libraries() -> LibraryVersions:
    """Asks the libraries that this process has loaded for their versions. Loads none itself."""
    cudart, cudnn, nvinfer = map(_find_loaded, _LIBRARY_NAMES)
    return LibraryVersions(
        _query_cuda_version(cudart) if cudart else None,
        _format_library_version(cudnn.cudnnGetVersion()) if cudnn else None,
        _format_library_version(nvinfer.getInferLibVersion()) if nvinfer else None,
    )


def _find_newest_version(root: Path, name: str) -> str | None:
    prefix = f"lib{name}.so."
    files = (file for folder in _LIBRARY_FOLDERS for file in root.glob(f"{folder}/{prefix}[0-9]*"))
    return max((file.name.removeprefix(prefix) for file in files), key=parse_version, default=None)


def _find_loaded(name: str) -> ctypes.CDLL | None:
    for major in _SONAME_VERSIONS:
        with suppress(OSError):
            return ctypes.CDLL(f"lib{name}.so.{major}", os.RTLD_NOLOAD)
    return None


def _query_cuda_version(cudart: ctypes.CDLL) -> str | None:
    number = c_int()
    cudart.cudaRuntimeGetVersion(byref(number))
    return _format_cuda_version(number.value) if number.value else None


def _format_cuda_version(number: int) -> str:
    """Turns 12060 into "12.6"."""
    return f"{number // 1000}.{number % 1000 // 10}"


def _format_library_version(number: int) -> str:
    """Turns 8906 into "8.9.6". From cuDNN 9 and TensorRT 10 on, the minor has two digits: 90300."""
    major, rest = divmod(number, 10_000 if number >= 90_000 else 1_000)
    return f"{major}.{rest // 100}.{rest % 100}"
