"""The steps that updates are made of. Each outlasts a power cut once it has returned."""

import ctypes
import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edge_decode.storage.folder import IS_POSIX

if IS_POSIX:
    import fcntl

_COPY = ".moving"
_UNSUPPORTED = (errno.EBADF, errno.EINVAL, errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)
_CURRENT_FOLDER = -100  # AT_FDCWD
_EXCHANGE = 2  # RENAME_EXCHANGE


@contextmanager
def locked(path: Path, wait: bool = True) -> Iterator[None]:
    """Keeps other writers from whatever has this name. Without `wait`, raises BlockingIOError."""
    if not IS_POSIX:
        yield
        return
    while True:
        with _opened(path) as descriptor:
            with _where_supported():
                fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            try:
                if os.path.samestat(os.fstat(descriptor), path.stat()):  # else it was replaced
                    yield
                    return
            finally:
                with _where_supported():
                    fcntl.flock(descriptor, fcntl.LOCK_UN)  # a forked child shares the lock


def flush(path: Path) -> None:
    """Puts a file, or a folder's own entries, on the disk."""
    if IS_POSIX:
        with _opened(path) as descriptor, _where_supported():
            os.fsync(descriptor)


def flush_tree(folder: Path) -> None:
    for path in (*folder.rglob("*"), folder):
        if not path.is_symlink():
            flush(path)


def move(source: Path, target: Path) -> None:
    source.replace(target)
    flush(target.parent)


def move_file(source: Path, target: Path) -> None:
    """As `move`, even to another file system. The source goes only once the target is whole."""
    try:
        move(source, target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        copy = shutil.copyfile(source, target.with_name(_COPY))
        flush(copy)
        move(copy, target)
        source.unlink()


def exchange(source: Path, target: Path) -> bool:
    """Gives each the other's name in one step. False if this system or file system cannot."""
    rename = getattr(ctypes.CDLL(None, use_errno=True), "renameat2", None) if IS_POSIX else None
    if rename is None:
        return False
    if rename(_CURRENT_FOLDER, bytes(source), _CURRENT_FOLDER, bytes(target), _EXCHANGE):
        code = ctypes.get_errno()
        if code in (errno.EINVAL, errno.ENOSYS):
            return False
        raise OSError(code, os.strerror(code), str(target))
    flush(target.parent)
    return True


@contextmanager
def _where_supported() -> Iterator[None]:
    """Some shared and network file systems have no locks, or cannot flush a folder."""
    try:
        yield
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
