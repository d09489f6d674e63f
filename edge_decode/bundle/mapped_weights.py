"""Detaches the weights that ONNX Runtime has loaded from their files, on Linux.

ONNX Runtime memory-maps each tensor, repacks most of them into its own memory, and keeps the rest
mapped. A mapping shows whatever is later written to its file, and raises SIGBUS once the file is
truncated. `cp` over a bundle does both. Passing the weights from memory would avoid that, but ONNX
Runtime then copies them all before it frees any, which doubles the peak memory. So it maps them as
usual, and this module replaces the mappings with private copies afterwards.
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

_LOAD_LOCK = Lock()
"""Serializes loads: a process has one SIGBUS handler, and two loads' mappings look alike."""


class _FileMapping(NamedTuple):
    """One line of /proc/self/maps."""

    start: int
    size: int
    offset: int
    file: tuple[bytes, ...]
    """The device and inode of the mapped file."""


def can_detach() -> bool:
    return sys.platform == "linux" and _MAPS.exists()


@contextmanager
def detach_mappings(files: Sequence[BinaryIO]) -> Iterator[None]:
    """Replaces each mapping of `files` made in the block with a private copy at the same address.

    A write to a file during the block gives wrong bytes but no crash, so the caller must check that
    there was none. Raises OSError.
    """
    with _LOAD_LOCK:
        by_identity = {
            _identify_file(file): file for file in files if os.fstat(file.fileno()).st_size
        }
        earlier = set(_read_mappings())
        faults: list[int] = []

        def find_new_mappings() -> list[_FileMapping]:
            return [it for it in _read_mappings() if it.file in by_identity and it not in earlier]

        def on_fault(number: int) -> None:
            faults.append(number)
            for mapping in find_new_mappings():
                _replace_with_zeros(mapping)

        with _handle_sigbus(ctypes.CFUNCTYPE(None, ctypes.c_int)(on_fault)):
            yield
        if faults:
            raise OSError(0, "it was truncated, or its disk failed")
        for mapping in find_new_mappings():
            file = by_identity[mapping.file]
            file.seek(mapping.offset)
            file.readinto(_replace_with_zeros(mapping))  # type: ignore[attr-defined]


@contextmanager
def _handle_sigbus(handler: object) -> Iterator[None]:
    """Installs a C-level SIGBUS handler for the duration of the block.

    The `signal` module cannot be used, because the faulting instruction is retried before its
    handlers run. The handler may run Python, since the signal only interrupts a read of weights.
    """
    libc, previous = ctypes.CDLL(None), ctypes.create_string_buffer(_SIGACTION_BYTES)
    libc.sigaction(signal.SIGBUS, None, previous)
    with ExitStack() as stack:
        stack.callback(libc.sigaction, signal.SIGBUS, previous, None)
        libc.signal(signal.SIGBUS, handler)
        yield


def _read_mappings() -> Iterator[_FileMapping]:
    for line in _MAPS.read_bytes().splitlines():
        addresses, _, offset, *file = line.split()[:5]
        start, stop = (int(address, 16) for address in addresses.split(b"-"))
        yield _FileMapping(start, stop - start, int(offset, 16), tuple(file))


def _identify_file(file: BinaryIO) -> tuple[bytes, ...]:
    """Returns the device and inode as /proc lists them. On overlayfs and Btrfs, `stat` differs."""
    with mmap.mmap(file.fileno(), 1, access=mmap.ACCESS_COPY) as page:
        address = ctypes.addressof(ctypes.c_char.from_buffer(page))
        return next(it.file for it in _read_mappings() if it.start <= address < it.start + it.size)


def _replace_with_zeros(mapping: _FileMapping) -> ctypes.Array[ctypes.c_char]:
    map_memory = ctypes.PyDLL(None, use_errno=True).mmap
    map_memory.restype = ctypes.c_void_p
    address, size = ctypes.c_void_p(mapping.start), ctypes.c_size_t(mapping.size)
    access = mmap.PROT_READ | mmap.PROT_WRITE
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_FIXED
    if map_memory(address, size, access, flags, -1, ctypes.c_long(0)) == _MAP_FAILED:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return (ctypes.c_char * mapping.size).from_address(mapping.start)
