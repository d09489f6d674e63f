"""`edge-decode install`: replaces the bundle that a device uses, or rolls that back.

The target is a symbolic link to a numbered folder in `TARGET.versions`, so one rename switches the
active bundle. The highest number below the active one is kept for a rollback. All other versions
are deleted.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edge_automata import Choice, EdgeDecodeError
from edge_decode.bundle.atomic import (
    create_scratch_bundle,
    exchange_paths,
    fsync_tree,
    hold_lock,
    rename_durably,
)
from edge_decode.bundle.folder import Folder
from edge_decode.bundle.manifest import parse_manifest_json, read_manifest_bytes
from edge_decode.bundle.reader import Bundle
from edge_decode.engine import Engine
from edge_decode.errors import BundleError
from edge_decode.tools.verify import verify

_TEMPORARY_LINK = ".link"


def install(source: Path, target: Path, trusted_key: Path | None = None) -> None:
    """Copies `source`, checks that the copy is intact and can answer, and points `target` at it."""
    bundle = Bundle.open(source, trusted_key)
    _check_target(target)
    if Path(os.path.realpath(target.parent)).is_relative_to(os.path.realpath(source)):
        raise BundleError(f"{target}: lies within the bundle to install. Choose another place.")
    with _lock_versions(target) as versions:
        _delete_old_versions(target)
        with create_scratch_bundle(versions) as copy:
            bundle.copy_into(copy)
            fsync_tree(copy)
            _check_and_run(source, copy, trusted_key)
            if target.is_dir() and not target.is_symlink():
                _convert_plain_folder(target)
            number = max(_list_versions(target), default=0) + 1
            rename_durably(copy, versions / str(number))
        _activate_version(target, number)
        _delete_old_versions(target)


def roll_back(target: Path, trusted_key: Path | None = None) -> None:
    """Points `target` at the bundle that the latest `install` replaced, after the same checks."""
    if _find_previous_version(target) is None:
        raise _make_no_previous_error(target)
    with _lock_versions(target) as versions:
        if (number := _find_previous_version(target)) is None:  # another rollback came first
            raise _make_no_previous_error(target)
        _check_and_run(versions / str(number), versions / str(number), trusted_key)
        _activate_version(target, number)
        _delete_old_versions(target)


def _make_no_previous_error(target: Path) -> BundleError:
    return BundleError(f"{target}: no earlier bundle is kept for it. Install the one you want.")


@contextmanager
def _lock_versions(target: Path) -> Iterator[Path]:
    versions = _get_versions_folder(target)
    try:
        versions.mkdir(parents=True, exist_ok=True)
        with hold_lock(versions):
            yield versions
    except OSError as error:
        raise BundleError(
            f"{target}: cannot be updated: {error.strerror or error}. That needs write access in "
            f"{target.parent}, links, and room for one more bundle."
        ) from error


def _check_and_run(shown_path: Path, folder: Path, trusted_key: Path | None) -> None:
    """Verifies the bundle in `folder` and runs one request. Errors name it as `shown_path`."""
    try:
        verify(folder, trusted_key)
        Engine.load(folder).generate("Ready?", Choice(["yes", "no"]), describe=False)
    except EdgeDecodeError as error:
        cause = str(error).replace(str(folder), str(shown_path))
        raise BundleError(f"{cause.rstrip('.')}. Nothing was replaced.") from error


def _check_target(target: Path) -> None:
    if target.name in ("", "..") or (target.is_symlink() and _find_current_version(target) is None):
        raise BundleError(f"{target}: refers to another folder. Give that folder's own name.")
    if not target.is_symlink():  # then the numbered folders may be the user's own
        _check_replaceable(target)
        for number in _list_versions(target):
            _check_replaceable(_get_versions_folder(target) / str(number))


def _check_replaceable(path: Path) -> None:
    if path.exists() and (path.is_file() or any(path.iterdir())):
        try:
            parse_manifest_json(path, read_manifest_bytes(Folder(path)))
        except (BundleError, OSError) as error:
            raise BundleError(
                f"{path}: holds something other than a bundle, so install will not replace it. "
                "Move it, or give the target a new name."
            ) from error


def _convert_plain_folder(target: Path) -> None:
    """Moves a bundle that is a plain folder to version 1, and leaves a link in its place."""
    if not any(target.iterdir()):
        target.rmdir()
        return
    first = _get_versions_folder(target) / "1"
    first.symlink_to(_get_link_text(target, 1))
    if not exchange_paths(first, target):
        first.unlink()
        raise BundleError(
            f"{target}: is a plain folder, and this file system cannot replace one in a single "
            "step. Install under a new name, which later installs can replace."
        )


def _activate_version(target: Path, number: int) -> None:
    link = _get_versions_folder(target) / _TEMPORARY_LINK
    link.unlink(missing_ok=True)
    link.symlink_to(_get_link_text(target, number))
    rename_durably(link, target)


def _delete_old_versions(target: Path) -> None:
    kept = {_find_current_version(target), _find_previous_version(target)}
    for number in _list_versions(target) - kept:
        version = _get_versions_folder(target) / str(number)
        if version.is_symlink():  # left by a killed `_convert_plain_folder`
            version.unlink()
        else:
            with create_scratch_bundle(version.parent) as trash:
                rename_durably(version, trash)


def _get_versions_folder(target: Path) -> Path:
    return target.parent / f"{target.name}.versions"


def _get_link_text(target: Path, number: int) -> Path:
    return Path(_get_versions_folder(target).name, str(number))


def _list_versions(target: Path) -> set[int]:
    return {
        int(path.name)
        for path in _get_versions_folder(target).glob("[1-9]*")
        if path.name.isdecimal()
    }


def _find_current_version(target: Path) -> int | None:
    text = target.readlink() if target.is_symlink() else Path()
    is_version = text.name.isdecimal() and text == _get_link_text(target, int(text.name))
    return int(text.name) if is_version else None


def _find_previous_version(target: Path) -> int | None:
    current = _find_current_version(target) or 0
    return max((number for number in _list_versions(target) if number < current), default=None)
