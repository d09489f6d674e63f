"""NVIDIA GPUs, as the driver's library tells of them. A Jetson has it too, unlike all of NVML."""

import ctypes
from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p
from dataclasses import dataclass

_LIBRARY = "libcuda.so.1"
_INTEGRATED, _CAPABILITY_MAJOR, _CAPABILITY_MINOR = 18, 75, 76  # of CUdevice_attribute
_NAME_BYTES = 256


@dataclass(frozen=True)
class Gpu:
    name: str
    capability: str
    """The compute capability, such as "8.7"."""
    memory: int
    """In bytes."""
    integrated: bool
    """Whether that memory is the machine's own, as on a Jetson."""


@dataclass(frozen=True)
class Driver:
    cuda: str | None
    """The newest CUDA that it runs, such as "12.6". None where there is no driver."""
    gpus: tuple[Gpu, ...] = ()
    """Those that this process may use, in the order of CUDA's device ids."""
    error: str | None = None
    """Why it shows none: the name of its error, or the loader's words where it did not load."""


class _Refused(Exception):
    """The name of the driver's error."""


def driver() -> Driver:
    """Starts the driver in this process, so a child that is forked later cannot use CUDA."""
    try:
        library = ctypes.CDLL(_LIBRARY)
    except OSError as error:
        return Driver(None, error=str(error))
    version, count = c_int(), c_int()
    library.cuDriverGetVersion(byref(version))
    cuda = cuda_release(version.value)
    try:
        _call(library, "cuInit", 0)
        _call(library, "cuDeviceGetCount", byref(count))
        return Driver(cuda, tuple(_gpu(library, index) for index in range(count.value)))
    except _Refused as error:
        return Driver(cuda, error=str(error))


def free_memory() -> int | None:
    """The bytes left on the first GPU, beside a context. None if none can be made."""
    library = ctypes.CDLL(_LIBRARY)
    context, free, total = c_void_p(), c_size_t(), c_size_t()
    try:
        _call(library, "cuDevicePrimaryCtxRetain", byref(context), _device(library, 0))
        _call(library, "cuCtxSetCurrent", context)
        _call(library, "cuMemGetInfo_v2", byref(free), byref(total))
    except _Refused:
        return None
    return free.value


def cuda_release(number: int) -> str:
    """12060 is "12.6"."""
    return f"{number // 1000}.{number % 1000 // 10}"


def _gpu(library: ctypes.CDLL, index: int) -> Gpu:
    device = _device(library, index)
    name, memory = ctypes.create_string_buffer(_NAME_BYTES), c_size_t()
    _call(library, "cuDeviceGetName", name, _NAME_BYTES, device)
    _call(library, "cuDeviceTotalMem_v2", byref(memory), device)

    def attribute(which: int) -> int:
        value = c_int()
        _call(library, "cuDeviceGetAttribute", byref(value), which, device)
        return value.value

    capability = f"{attribute(_CAPABILITY_MAJOR)}.{attribute(_CAPABILITY_MINOR)}"
    return Gpu(name.value.decode(), capability, memory.value, bool(attribute(_INTEGRATED)))


def _device(library: ctypes.CDLL, index: int) -> c_int:
    device = c_int()
    _call(library, "cuDeviceGet", byref(device), index)
    return device


def _call(library: ctypes.CDLL, function: str, *arguments: object) -> None:
    if status := library[function](*arguments):
        name = c_char_p()
        library.cuGetErrorName(status, byref(name))
        raise _Refused(name.value.decode() if name.value else f"CUDA error {status}")
