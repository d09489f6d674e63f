"""A bundle's folder, held open: its files stay the same ones when another folder takes its name."""

import fcntl
import os
import stat
import weakref
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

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

    def names(self) -> list[str]:
        """Every visible file and link, sorted. Links are not followed."""
        # In this order, a file that is being moved to its place is not missed.
        return sorted({*self._below(COMMITTED), *self._below(".")})

    def latest_path(self, name: str) -> Path:
        committed = self.path / COMMITTED / name
        return committed if committed.exists() else self.path / name

    def _below(self, top: str) -> list[str]:
        found = []
        with suppress(FileNotFoundError):
            for parent, folders, files, held in os.fwalk(top, dir_fd=self._descriptor):
                folders[:] = filter(is_visible, folders)
                links = [f for f in folders if stat.S_ISLNK(os.lstat(f, dir_fd=held).st_mode)]
                prefix = f"{parent}/"[len(top) + 1 :]
                found += [prefix + name for name in files + links if is_visible(name)]
        return found

    def _opener(self, name: str, flags: int) -> int:
        # Opening a named pipe would otherwise wait for a writer.
        return os.open(name, flags | os.O_NONBLOCK, dir_fd=self._descriptor)

    def _held(self, descriptor: int) -> int:
        weakref.finalize(self, os.close, descriptor)
        return descriptor
