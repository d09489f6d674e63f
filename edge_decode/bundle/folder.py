"""A bundle's folder, held open by a file descriptor.

Files are opened relative to the descriptor, so a reader keeps seeing the same bundle after another
one has been renamed to its path.
"""

import errno
import fcntl
import os
import stat
import weakref
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

COMMITTED_FOLDER = ".committed"
"""Holds the files of a committed update until each has been moved to its final path."""

READER_LOCK_FILE = "tokenizer.json"
"""Every reader holds a shared lock on this file, which delays the deletion of a replaced bundle."""

_MAX_LINKS = 40  # in one path, which is the limit of Linux

FileStamp = tuple[int, int, int]
"""A file's inode, size and ctime. Any write or replacement changes it, even with the same bytes."""


class OutsideLinkError(OSError):
    """The symbolic link `filename` points outside the folder."""


def is_visible(name: str) -> bool:
    """Whether a name can be part of a bundle. Hidden files, such as macOS's `._` copies, cannot."""
    return bool(name) and name.isprintable() and not name.startswith(".")


def make_stamp(found: os.stat_result) -> FileStamp:
    return found.st_ino, found.st_size, found.st_ctime_ns


def read_stamps(path: Path, names: Iterable[str]) -> object:
    """Returns a snapshot of the folder at `path` and of the named files in it.

    Two snapshots differ if any of them was changed or replaced in between, even if it was put back.
    """
    stamps = {}
    for place in (path, *(path / name for name in names)):
        with suppress(OSError, ValueError):
            stamps[place] = make_stamp(place.lstat()), make_stamp(place.stat())
    return stamps


class Folder:
    """Reads files by relative names with `/` as the separator. Every method may raise OSError.

    No symbolic link is followed out of the folder. The path of the folder itself may be a link.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._real_path = Path(os.path.realpath(path))
        self._descriptor = self._close_later(os.open(path, os.O_RDONLY | os.O_DIRECTORY))
        with suppress(OSError):  # the file is missing, or the file system has no locks
            lock = self._close_later(self._open_descriptor(READER_LOCK_FILE, os.O_RDONLY))
            fcntl.flock(lock, fcntl.LOCK_SH)

    def open(self, name: str) -> BinaryIO:
        """Opens a regular file for reading."""
        file = open(name, "rb", opener=self._open_descriptor)  # noqa: SIM115
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            file.close()
            raise OSError(0, "it is not a regular file")
        return file

    def open_latest(self, name: str) -> BinaryIO:
        """Opens a file, or its newer version in a committed update that is not yet finished."""
        try:
            return self.open(f"{COMMITTED_FOLDER}/{name}")
        except FileNotFoundError:
            return self.open(name)

    def list_files(self, within: str = "") -> list[str]:
        """Returns the visible files and links, sorted. No link is followed except `within`."""
        # Committed files are listed first, so that one that is being moved is not missed.
        found = {*self._walk(f"{COMMITTED_FOLDER}/{within}"), *self._walk(within)}
        return sorted(Path(within, name).as_posix() for name in found)

    def is_file(self, name: str) -> bool:
        """Whether `name` is a regular file, or a link to one inside the folder."""
        return self.read_latest_stamp(name) is not None

    def read_stamp(self, name: str) -> FileStamp | None:
        """Returns the stamp of the file that `open` would open, or None if there is none."""
        with suppress(OSError):
            found = os.lstat(self.resolve(name), dir_fd=self._descriptor)
            return make_stamp(found) if stat.S_ISREG(found.st_mode) else None
        return None

    def read_latest_stamp(self, name: str) -> FileStamp | None:
        return self.read_stamp(f"{COMMITTED_FOLDER}/{name}") or self.read_stamp(name)

    def resolve(self, name: str) -> Path:
        """Returns the relative path with all links resolved. Raises OutsideLinkError."""
        path = Path(name)
        for _ in range(_MAX_LINKS):
            link = next(filter(self._is_link, (*reversed(path.parents[:-1]), path)), None)
            if link is None:
                return path
            text = os.readlink(link, dir_fd=self._descriptor)
            target = Path(os.path.realpath(self._real_path / link.parent / text))
            if not target.is_relative_to(self._real_path):
                raise OutsideLinkError(0, "it is a link out of the bundle", link.as_posix())
            path = target.relative_to(self._real_path) / path.relative_to(link)
        raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))

    def get_current_path(self) -> Path:
        """Returns the folder's path now, even if it has been renamed. Linux only."""
        return Path(f"/proc/self/fd/{self._descriptor}").readlink()

    def get_latest_path(self, name: str) -> Path:
        committed = self.path / COMMITTED_FOLDER / name
        return committed if committed.exists() else self.path / name

    def _walk(self, name: str) -> Iterator[Path]:
        top = f"{self.resolve(name)}/."
        steps = os.fwalk(top, dir_fd=self._descriptor)
        with suppress(FileNotFoundError, NotADirectoryError):
            for parent, folders, files, *_ in steps:
                folders[:] = filter(is_visible, folders)
                links = [f for f in folders if self._is_link(Path(parent, f))]
                for found in filter(is_visible, files + links):
                    yield Path(parent, found).relative_to(top)

    def _is_link(self, name: Path) -> bool:
        with suppress(OSError):
            return stat.S_ISLNK(os.lstat(name, dir_fd=self._descriptor).st_mode)
        return False

    def _open_descriptor(self, name: str, flags: int) -> int:
        flags |= os.O_NOFOLLOW | os.O_NONBLOCK  # opening a named pipe must not block
        return os.open(self.resolve(name), flags, dir_fd=self._descriptor)

    def _close_later(self, descriptor: int) -> int:
        weakref.finalize(self, os.close, descriptor)
        return descriptor
