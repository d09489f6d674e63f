"""Which shared libraries an ELF file asks for, and which of them do not load."""

import ctypes
import mmap
import struct
from pathlib import Path

_HEADER = struct.Struct("<6s34xQ12xH")  # identity, offset and count of the sections
_SECTION = struct.Struct("<4xI16xQQI20x")  # type, offset, size, linked section
_ENTRY = struct.Struct("<qQ")  # tag, value
_ELF_64_LITTLE = b"\x7fELF\x02\x01"
_DYNAMIC, _NEEDED = 6, 1


def needed(library: Path) -> list[str]:
    """Names such as "libcudnn.so.9". Empty for a file that is absent or is no library."""
    try:
        with library.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as elf:
            return _needed(elf)
    except (OSError, ValueError, IndexError, struct.error):
        return []


def load_error(name: str) -> str | None:
    """The loader's words, if it fails."""
    try:
        ctypes.CDLL(name)
    except OSError as error:
        return str(error)
    return None


def _needed(elf: mmap.mmap) -> list[str]:
    identity, table, count = _HEADER.unpack_from(elf)
    if identity != _ELF_64_LITTLE:
        return []
    sections = [_SECTION.unpack_from(elf, table + n * _SECTION.size) for n in range(count)]
    starts = [
        sections[strings][1] + value
        for kind, offset, size, strings in sections
        if kind == _DYNAMIC
        for tag, value in _ENTRY.iter_unpack(elf[offset : offset + size])
        if tag == _NEEDED
    ]
    return [elf[start : elf.find(b"\0", start)].decode() for start in starts]
