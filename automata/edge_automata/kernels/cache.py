"""Compiled kernels on disk, in place of Numba's own cache.

Numba's goes by file times and paths, misses edits to a callee, needs a writable folder even to
read, and loses entries when two processes write. Here an entry is one file that is named by its
`identity`, starts with its own checksum, and appears by a rename.
"""

import hashlib
import os
import pickle
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

from edge_automata.kernels.identity import identity

MAX_FOLDER_BYTES = 64 << 20
"""Past this, the entries that were read longest ago are deleted."""

used: set[Path] = set()
"""The entries that this process has read or written."""
unsaved: set[str] = set()
"""The entries that it has compiled, and could write nowhere."""

_SUFFIX = ".kernel"
_CHECKSUM_BYTES = 32


def folders() -> list[Path]:
    """Entries are read from any of these, and written to the first that takes them."""
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR, "edge-decode")]
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    personal = [Path(home, "edge-decode")] if Path(home).is_absolute() else []
    return [Path(__file__).parent / "__pycache__" / "kernels", *personal]


class KernelCache(NullCache):  # type: ignore[misc]
    """The entries of one kernel, behind the two methods that Numba's dispatcher calls."""

    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher = dispatcher

    def load_overload(self, signature: tuple[Any, ...], context: Any) -> Any:
        # Numba's cache first imports all that the compiler knows, SciPy included. Machine code
        # that is built without its runtime needs none of that.
        name = self._file_name(signature, context)
        for folder in folders():
            with suppress(OSError):
                content = (folder / name).read_bytes()
                checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
                if hashlib.sha256(payload).digest() == checksum:
                    used.add(folder / name)
                    return _rebuild(context, *pickle.loads(payload))
        return None

    def save_overload(self, signature: tuple[Any, ...], compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:
            raise TypeError(f"{self._dispatcher.__name__} holds an address, so it cannot be cached")
        name = self._file_name(signature, compiled.target_context)
        payload = dumps(compiled._reduce())
        for folder in folders():
            with suppress(OSError):
                _write(folder / name, hashlib.sha256(payload).digest() + payload)
                used.add(folder / name)
                _prune(folder)
                return
        if not unsaved:
            warnings.warn(
                f"the kernels are not cached and {folders()[0]} cannot be written, so they are "
                "compiled at each start; run `edge-decode cache-kernels` as a user who may write "
                "there, or set NUMBA_CACHE_DIR to a writable folder",
                stacklevel=1,
            )
        unsaved.add(name)

    def _file_name(self, signature: tuple[Any, ...], context: Any) -> str:
        key = identity(self._dispatcher, signature, context.codegen().magic_tuple())
        return f"{self._dispatcher.__name__}-{key}{_SUFFIX}"


def _rebuild(context: Any, library: tuple[Any, ...], description: Any, *rest: Any) -> Any:
    """Parsing an entry's bitcode is most of a load, and only compiling a caller needs it.

    So Numba gets a module that just names the entry point, and the real one when it links.
    """
    name, kind, (machine_code, bitcode) = library
    outline = f'define void @"{description.llvm_cpython_wrapper_name}"() {{ ret void }}'
    light = name, kind, (machine_code, llvm.parse_assembly(outline).as_bitcode())
    compiled = CompileResult._rebuild(context, light, description, *rest)
    compiled.library._get_module_for_linking = lambda: llvm.parse_bitcode(bitcode)
    return compiled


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
        room = MAX_FOLDER_BYTES
        for path in sorted(entries, key=lambda path: -entries[path].st_atime):
            room -= entries[path].st_size
            if room < 0:
                path.unlink()
