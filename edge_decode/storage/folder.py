"""A bundle's folder, held open: its files stay the same ones when another folder takes its name."""

import os
import stat
import weakref
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import BinaryIO

IS_POSIX = find_spec("fcntl") is not None
"""Elsewhere a folder can be neither held open, locked nor flushed."""

if IS_POSIX:
    import fcntl

COMMITTED = ".committed"
"""Holds the files of a change that is final, until each has been moved to its place."""

IN_USE = "tokenizer.json"
"""Every reader holds a shared lock on this file, so that a replaced bundle is not deleted yet."""


def is_visible(name: str) -> bool:
    """Any other file is no part of a bundle, such as the `._` copies that macOS leaves."""
    return bool(name) and name.isprintable() and not name.startswith(".")


def stamp(path: Path) -> object:
    """Differs once the bundle at `path` has been changed or replaced, even if it was put back."""
    try:
        return [(found.st_ino, found.st_ctime_ns) for found in (path.lstat(), path.stat())]
    except (OSError, ValueError):
        return None


class Folder:
    """Names are relative, with `/`. Every method may raise OSError."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._descriptor = None
        self._root = Path() if IS_POSIX else path.absolute()  # as seen from the descriptor
        if IS_POSIX:
            self._descriptor = self._held(os.open(path, os.O_RDONLY | os.O_DIRECTORY))
            with suppress(OSError):  # the file is missing, or the file system has no locks
                fcntl.flock(self._held(self._opener(IN_USE, os.O_RDONLY)), fcntl.LOCK_SH)

    def open(self, name: str) -> BinaryIO:
        """The file that lies at this name."""
        file = open(name, "rb", opener=self._opener)  # noqa: SIM115
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            file.close()
            raise OSError(0, "it is no plain file")
        return file

    def open_latest(self, name: str) -> BinaryIO:
        """As `open`, for a file that a change may replace."""
        try:
            return self.open(f"{COMMITTED}/{name}")
        except FileNotFoundError:
            return self.open(name)

    def names(self, within: str = "") -> list[str]:
        """Every visible file and link, sorted. No link is followed, unless `within` is one."""
        # In this order, a file that is being moved to its place is not missed.
        found = {*self._below(f"{COMMITTED}/{within}"), *self._below(within)}
        return sorted(Path(within, name).as_posix() for name in found)

    def is_file(self, name: str) -> bool:
        """Whether it is a plain file, or a link to one."""
        return any(stat.S_ISREG(self._mode(it, True)) for it in (f"{COMMITTED}/{name}", name))

    def latest_path(self, name: str) -> Path:
        committed = self.path / COMMITTED / name
        return committed if committed.exists() else self.path / name

    def _below(self, name: str) -> Iterator[Path]:
        top = f"{self._root / name}/."
        steps = os.fwalk(top, dir_fd=self._descriptor) if IS_POSIX else os.walk(top)
        with suppress(FileNotFoundError, NotADirectoryError):
            for parent, folders, files, *_ in steps:
                folders[:] = filter(is_visible, folders)
                links = [f for f in folders if stat.S_ISLNK(self._mode(f"{parent}/{f}", False))]
                for found in filter(is_visible, files + links):
                    yield Path(parent, found).relative_to(top)

    def _mode(self, name: str, follow: bool) -> int:
        """0 where there is nothing to be seen."""
        with suppress(OSError):
            found = os.stat(self._root / name, dir_fd=self._descriptor, follow_symlinks=follow)
            return found.st_mode
        return 0

    def _opener(self, name: str, flags: int) -> int:
        at_once = os.O_NONBLOCK if IS_POSIX else 0  # or a named pipe would wait for a writer
        return os.open(self._root / name, flags | at_once, dir_fd=self._descriptor)

    def _held(self, descriptor: int) -> int:
        weakref.finalize(self, os.close, descriptor)
        return descriptor
