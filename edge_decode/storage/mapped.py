"""Lets ONNX Runtime load weights on Linux without staying tied to their files.

It maps each tensor, repacks most into memory of its own, and keeps the rest mapped. A mapping shows
whatever is later written to its file, and reading one whose file has been truncated raises SIGBUS.
`cp` does both. Handing it the weights from memory would avoid that, but it then copies them all
before it frees any, which doubles the peak. So it maps them, and its mappings are then replaced.
"""

import ctypes
import mmap
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from threading import Lock
from typing import BinaryIO, NamedTuple

_MAPS = Path("/proc/self/maps")
_MAP_FIXED = 0x10
_MAP_FAILED = ctypes.c_void_p(-1).value
_SIGACTION_BYTES = 256  # more than `struct sigaction` takes

_LOADING = Lock()
"""A process has one handler of SIGBUS, and nothing tells one load's mappings from another's."""


class _Mapping(NamedTuple):
    start: int
    size: int
    offset: int
    file: tuple[bytes, ...]
    """Its device and inode."""


def can_detach() -> bool:
    return sys.platform == "linux" and _MAPS.exists()


@contextmanager
def detaching(files: Sequence[BinaryIO]) -> Iterator[None]:
    """What the block maps of these files is a private copy afterwards, at the same addresses.

    A file that is written meanwhile gives wrong bytes but no crash, so the caller must check that
    none was. Raises OSError.
    """
    with _LOADING:
        by_identity = {_identity(file): file for file in files if os.fstat(file.fileno()).st_size}
        earlier = set(_mappings())
        faults: list[int] = []

        def new_mappings() -> list[_Mapping]:
            return [it for it in _mappings() if it.file in by_identity and it not in earlier]

        def on_fault(number: int) -> None:
            faults.append(number)
            for mapping in new_mappings():
                _replace_with_zeros(mapping)

        with _handling_sigbus(ctypes.CFUNCTYPE(None, ctypes.c_int)(on_fault)):
            yield
        if faults:
            raise OSError(0, "it was cut short, or its disk failed")
        for mapping in new_mappings():
            file = by_identity[mapping.file]
            file.seek(mapping.offset)
            file.readinto(_replace_with_zeros(mapping))  # type: ignore[attr-defined]


@contextmanager
def _handling_sigbus(handler: object) -> Iterator[None]:
    """The `signal` module would not do: the faulting instruction is retried before it calls one.

    Python may run in this handler, since the signal only interrupts a read of the weights.
    """
    libc, previous = ctypes.CDLL(None), ctypes.create_string_buffer(_SIGACTION_BYTES)
    libc.sigaction(signal.SIGBUS, None, previous)
    with ExitStack() as stack:
        stack.callback(libc.sigaction, signal.SIGBUS, previous, None)
        libc.signal(signal.SIGBUS, handler)
        yield


def _mappings() -> Iterator[_Mapping]:
    for line in _MAPS.read_bytes().splitlines():
        addresses, _, offset, *file = line.split()[:5]
        start, stop = (int(address, 16) for address in addresses.split(b"-"))
        yield _Mapping(start, stop - start, int(offset, 16), tuple(file))


def _identity(file: BinaryIO) -> tuple[bytes, ...]:
    """As the kernel lists it among mappings. On overlayfs and Btrfs, `stat` gives other numbers."""
    with mmap.mmap(file.fileno(), 1, access=mmap.ACCESS_COPY) as page:
        address = ctypes.addressof(ctypes.c_char.from_buffer(page))
        return next(it.file for it in _mappings() if it.start <= address < it.start + it.size)


def _replace_with_zeros(mapping: _Mapping) -> ctypes.Array[ctypes.c_char]:
    map_memory = ctypes.PyDLL(None, use_errno=True).mmap
    map_memory.restype = ctypes.c_void_p
    address, size = ctypes.c_void_p(mapping.start), ctypes.c_size_t(mapping.size)
    access = mmap.PROT_READ | mmap.PROT_WRITE
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_FIXED
    if map_memory(address, size, access, flags, -1, ctypes.c_long(0)) == _MAP_FAILED:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return (ctypes.c_char * mapping.size).from_address(mapping.start)
