"""A disk cache of compiled kernels, which replaces Numba's own.

Numba's cache depends on file times and paths, misses edits to a callee, needs a writable folder
even to read, and loses entries when two processes write. Here each entry is one file, named by its
cache key. It starts with its own checksum and is written by an atomic rename. It holds the machine
code of a function and of all its callees, so it needs no other entry.
"""

import hashlib
import os
import pickle
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import NullCache
from numba.core.serialize import dumps

from edge_automata.jit.compiler import make_result
from edge_automata.jit.library import KernelLibrary, ObjectFiles

MAX_FOLDER_BYTES = 64 << 20
"""When a cache folder grows past this size, its least recently read entries are deleted."""

used: set[Path] = set()
"""The entries that this process has read or written."""
unsaved: set[str] = set()
"""The entries that this process has compiled but could not write to any folder."""

_SUFFIX = ".kernel"
_CHECKSUM_BYTES = 32


def list_folders() -> list[Path]:
    """Returns the cache folders. Entries are read from any, and written to the first writable."""
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR, "edge-decode")]
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    personal = [Path(home, "edge-decode")] if Path(home).is_absolute() else []
    return [Path(__file__).parents[1] / "kernels" / "__pycache__" / "kernels", *personal]


class KernelCache(NullCache):  # type: ignore[misc]
    """Loads and saves one kernel's machine code. Numba's dispatcher calls both methods."""

    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher = dispatcher

    def load_overload(self, signature: tuple[Any, ...], context: Any) -> Any:
        # Numba's own cache refreshes the context here, which imports SciPy among much else.
        # Machine code that is built without Numba's runtime does not need that.
        name = self._get_file_name(signature)
        for folder in list_folders():
            with suppress(OSError):
                content = (folder / name).read_bytes()
                checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
                if hashlib.sha256(payload).digest() == checksum:
                    used.add(folder / name)
                    return self._rebuild(context, *pickle.loads(payload))
        return None

    def save_overload(self, signature: tuple[Any, ...], compiled: Any) -> None:
        name = self._get_file_name(signature)
        payload = dumps((compiled.fndesc, compiled.environment, compiled.library.object_files))
        for folder in list_folders():
            with suppress(OSError):
                _write(folder / name, hashlib.sha256(payload).digest() + payload)
                used.add(folder / name)
                _prune(folder)
                return
        if not unsaved:
            warnings.warn(
                f"the kernels are not cached and {list_folders()[0]} cannot be written, so they "
                "are compiled at each start; run `edge-decode cache-kernels` as a user who may "
                "write there, or set NUMBA_CACHE_DIR to a writable folder",
                stacklevel=1,
            )
        unsaved.add(name)

    def _get_file_name(self, signature: tuple[Any, ...]) -> str:
        return f"{self._dispatcher.__name__}-{self._dispatcher.compute_key(signature)}{_SUFFIX}"

    def _rebuild(
        self, context: Any, descriptor: Any, environment: Any, object_files: ObjectFiles
    ) -> Any:
        library = KernelLibrary(context.codegen(), descriptor.mangled_name)
        library.load(object_files)
        has_wrapper = "no_cpython_wrapper" not in self._dispatcher.targetoptions
        return make_result(context, library, descriptor, environment, has_wrapper)


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    staged = path.with_name(f".{os.urandom(8).hex()}{_SUFFIX}")
    try:
        staged.write_bytes(content)
        staged.replace(path)
    finally:
        staged.unlink(missing_ok=True)


def _prune(folder: Path) -> None:
    with suppress(OSError):  # another process is pruning, or has renamed its entry
        entries = {path: path.stat() for path in folder.glob(f"*{_SUFFIX}")}
        bytes_left = MAX_FOLDER_BYTES
        for path in sorted(entries, key=lambda path: -entries[path].st_atime):
            bytes_left -= entries[path].st_size
            if bytes_left < 0:
                path.unlink()
