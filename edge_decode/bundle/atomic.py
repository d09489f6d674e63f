"""Crash-safe file operations: locks, renames, and scratch folders for whole bundles.

A rename or exchange survives a power cut once its function has returned.
"""

import ctypes
import errno
import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from edge_decode.bundle.folder import READER_LOCK_FILE

_SCRATCH_PREFIX = ".edge-decode-"
_SCRATCH_BUNDLE = "bundle"
_SCRATCH_BACKUP = "old"
_TEMPORARY_COPY = ".moving"
_UNSUPPORTED_ERRNOS = (errno.EBADF, errno.EINVAL, errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)
_AT_FDCWD = -100
_RENAME_EXCHANGE = 2


@contextmanager
def hold_lock(path: Path, wait: bool = True) -> Iterator[None]:
    """Holds an exclusive lock on a file or folder. Without `wait`, may raise BlockingIOError."""
    while True:
        with _open_descriptor(path) as descriptor:
            with _ignore_unsupported():
                fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            try:
                if os.path.samestat(os.fstat(descriptor), path.stat()):  # else it was replaced
                    yield
                    return
            finally:
                with _ignore_unsupported():
                    fcntl.flock(descriptor, fcntl.LOCK_UN)  # a forked child shares the lock


def fsync_path(path: Path) -> None:
    """Flushes a file, or a folder's list of entries, to the disk."""
    with _open_descriptor(path) as descriptor, _ignore_unsupported():
        os.fsync(descriptor)


def fsync_tree(folder: Path) -> None:
    for path in (*folder.rglob("*"), folder):
        if not path.is_symlink():
            fsync_path(path)


def rename_durably(source: Path, target: Path) -> None:
    source.replace(target)
    fsync_path(target.parent)


def move_file(source: Path, target: Path) -> None:
    """Moves a file, even across file systems. The source is deleted once the target is complete."""
    try:
        rename_durably(source, target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        copy = shutil.copyfile(source, target.with_name(_TEMPORARY_COPY))
        fsync_path(copy)
        rename_durably(copy, target)
        source.unlink()


def exchange_paths(source: Path, target: Path) -> bool:
    """Swaps two paths atomically. Returns False if the system or file system cannot do that."""
    rename = getattr(ctypes.CDLL(None, use_errno=True), "renameat2", None)
    if rename is None:
        return False
    if rename(_AT_FDCWD, bytes(source), _AT_FDCWD, bytes(target), _RENAME_EXCHANGE):
        code = ctypes.get_errno()
        if code in (errno.EINVAL, errno.ENOSYS):
            return False
        raise OSError(code, os.strerror(code), str(target))
    fsync_path(target.parent)
    return True


@contextmanager
def _ignore_unsupported() -> Iterator[None]:
    """Ignores the errors of network file systems that have no locks or cannot fsync a folder."""
    try:
        yield
    except OSError as error:
        if error.errno not in _UNSUPPORTED_ERRNOS:
            raise


@contextmanager
def _open_descriptor(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def create_scratch_bundle(parent: Path) -> Iterator[Path]:
    """Yields an empty folder, hidden inside `parent`, to build a bundle in or move an old one to.

    Whatever is at that path after the block is deleted, unless an engine still reads it. The next
    call with the same `parent` deletes what a running engine or a killed process left behind.
    """
    for leftover in parent.glob(f"{_SCRATCH_PREFIX}*/{_SCRATCH_BUNDLE}"):
        _delete_if_unused(leftover.parent)
    scratch = Path(tempfile.mkdtemp(prefix=_SCRATCH_PREFIX, dir=parent))
    bundle = scratch / _SCRATCH_BUNDLE
    try:
        with hold_lock(scratch):
            bundle.mkdir()
            created = bundle.stat()
            try:
                yield bundle
            finally:
                # A bundle that was never swapped in has no reader, except perhaps a traceback.
                with suppress(OSError):
                    if (
                        os.path.samestat(created, bundle.stat())
                        and not (scratch / _SCRATCH_BACKUP).exists()
                    ):
                        shutil.rmtree(bundle)
    finally:
        _delete_if_unused(scratch)


def swap_bundle(scratch: Path, target: Path) -> None:
    """Swaps a scratch bundle with `target`, atomically if the file system can."""
    if exchange_paths(scratch, target):
        return
    backup = scratch.with_name(_SCRATCH_BACKUP)
    rename_durably(target, backup)
    try:
        rename_durably(scratch, target)
    finally:
        rename_durably(backup, scratch if target.exists() else target)


def _delete_if_unused(scratch: Path) -> None:
    reader_lock = scratch / _SCRATCH_BUNDLE / READER_LOCK_FILE
    with suppress(OSError), ExitStack() as locks:
        locks.enter_context(hold_lock(scratch, wait=False))
        if reader_lock.exists():
            locks.enter_context(hold_lock(reader_lock, wait=False))
        if not (scratch / _SCRATCH_BACKUP).exists():  # else it holds the only copy of a bundle
            shutil.rmtree(scratch)
