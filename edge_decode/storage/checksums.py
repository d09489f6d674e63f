"""The size and SHA-256 of a file."""

import hashlib
import mmap
import os
from typing import BinaryIO

from edge_decode.manifest import FileEntry

_WINDOW = 8 << 20


def describe(file: BinaryIO) -> FileEntry:
    """Hashes mapped windows: few enough to run beside busy Python, too small to raise its peak."""
    size = os.fstat(file.fileno()).st_size
    digest = hashlib.sha256()
    for start in range(0, size, _WINDOW):
        length = min(_WINDOW, size - start)
        with mmap.mmap(file.fileno(), length, access=mmap.ACCESS_READ, offset=start) as window:
            digest.update(window)
    return FileEntry(size, digest.hexdigest())
