"""A bundle's folder, held open: its files stay the same ones when another folder takes its name."""

import errno
import os
import stat
import weakref
from collections.abc import Iterable, Iterator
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

_MAX_LINKS = 40  # in one path, as on Linux

Stamp = tuple[int, int, int]
"""Differs once a file has been written or replaced, even with the same bytes."""


class OutsideLink(OSError):
    """`filename` is a link that leads out of the folder."""


def is_visible(name: str) -> bool:
    """Any other file is no part of a bundle, such as the `._` copies that macOS leaves."""
    return bool(name) and name.isprintable() and not name.startswith(".")


def stamp_of(found: os.stat_result) -> Stamp:
    return found.st_ino, found.st_size, found.st_ctime_ns


def stamp(path: Path, names: Iterable[str]) -> object:
    """Differs once the bundle at `path`, or one of these files in it, has been changed or replaced,
    even if it was put back.
    """
    stamps = {}
    for place in (path, *(path / name for name in names)):
        with suppress(OSError, ValueError):
            stamps[place] = stamp_of(place.lstat()), stamp_of(place.stat())
    return stamps


class Folder:
    """Names are relative, with `/`. Every method may raise OSError.

    No link is followed out of the folder, whose own path may be a link.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._real = Path(os.path.realpath(path))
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
        """Every visible file and link, sorted. No link is followed but `within` itself."""
        # In this order, a file that is being moved to its place is not missed.
        found = {*self._below(f"{COMMITTED}/{within}"), *self._below(within)}
        return sorted(Path(within, name).as_posix() for name in found)

    def is_file(self, name: str) -> bool:
        """Whether it is a plain file, or a link to one in the folder."""
        return self.stamp_latest(name) is not None

    def stamp(self, name: str) -> Stamp | None:
        """Of the plain file that `open` would give, if there is one."""
        with suppress(OSError):
            found = os.lstat(self._root / self.resolve(name), dir_fd=self._descriptor)
            return stamp_of(found) if stat.S_ISREG(found.st_mode) else None
        return None

    def stamp_latest(self, name: str) -> Stamp | None:
        return self.stamp(f"{COMMITTED}/{name}") or self.stamp(name)

    def resolve(self, name: str) -> Path:
        """The same place by a name that has no link in it. Raises OutsideLink."""
        path = Path(name)
        for _ in range(_MAX_LINKS):
            link = next(filter(self._is_link, (*reversed(path.parents[:-1]), path)), None)
            if link is None:
                return path
            text = os.readlink(self._root / link, dir_fd=self._descriptor)
            target = Path(os.path.realpath(self._real / link.parent / text))
            if not target.is_relative_to(self._real):
                raise OutsideLink(0, "it is a link out of the bundle", link.as_posix())
            path = target.relative_to(self._real) / path.relative_to(link)
        raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))

    def current_path(self) -> Path:
        """On Linux, where the folder is now, even if it has been moved."""
        return Path(f"/proc/self/fd/{self._descriptor}").readlink()

    def latest_path(self, name: str) -> Path:
        committed = self.path / COMMITTED / name
        return committed if committed.exists() else self.path / name

    def _below(self, name: str) -> Iterator[Path]:
        top = f"{self._root / self.resolve(name)}/."
        steps = os.fwalk(top, dir_fd=self._descriptor) if IS_POSIX else os.walk(top)
        with suppress(FileNotFoundError, NotADirectoryError):
            for parent, folders, files, *_ in steps:
                folders[:] = filter(is_visible, folders)
                links = [f for f in folders if self._is_link(Path(parent, f))]
                for found in filter(is_visible, files + links):
                    yield Path(parent, found).relative_to(top)

    def _is_link(self, name: Path) -> bool:
        with suppress(OSError):
            return stat.S_ISLNK(os.lstat(self._root / name, dir_fd=self._descriptor).st_mode)
        return False

    def _opener(self, name: str, flags: int) -> int:
        if IS_POSIX:
            flags |= os.O_NOFOLLOW | os.O_NONBLOCK  # or a named pipe would wait for a writer
        return os.open(self._root / self.resolve(name), flags, dir_fd=self._descriptor)

    def _held(self, descriptor: int) -> int:
        weakref.finalize(self, os.close, descriptor)
        return descriptor
