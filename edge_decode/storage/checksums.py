"""The size and SHA-256 of a file."""

import hashlib
import os
from typing import BinaryIO

from edge_decode.manifest import FileEntry

_WINDOW = 4 << 20
"""Few enough reads to run beside busy Python, and too small to raise its peak of memory."""


def describe(file: BinaryIO) -> FileEntry:
    """Of a file at its start, which is left there.

    It is read, since a mapped file on a failing disk kills the process instead of raising OSError.
    """
    window = memoryview(bytearray(min(_WINDOW, os.fstat(file.fileno()).st_size)))
    digest, size = hashlib.sha256(), 0
    while length := file.readinto(window):  # type: ignore[attr-defined]
        digest.update(window[:length])
        size += length
    file.seek(0)
    return FileEntry(size, digest.hexdigest())
