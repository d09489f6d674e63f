"""Puts a bundle in service, and takes it back.

The target is a link to a numbered folder in `TARGET.versions`, so one rename decides which bundle
is in service. The highest number below that one is the bundle before it. Any other is waste.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edge_automata import Choice, EdgeDecodeError
from edge_decode.bundle import Bundle
from edge_decode.engine import Engine
from edge_decode.errors import BundleError
from edge_decode.manifest import parse_envelope, read_content
from edge_decode.storage.atomic import exchange, flush_tree, locked, move
from edge_decode.storage.folder import Folder
from edge_decode.storage.scratch import scratch_bundle
from edge_decode.updates.verify import verify

_LINK = ".link"


def install(source: Path, target: Path, trusted_key: Path | None = None) -> None:
    """Checks a copy of `source`, has it give one answer, and then makes it `target`."""
    bundle = Bundle.open(source, trusted_key)
    _check_target(target)
    if Path(os.path.realpath(target.parent)).is_relative_to(os.path.realpath(source)):
        raise BundleError(f"{target}: lies within the bundle to install. Choose another place.")
    with _updating(target) as versions:
        _drop_waste(target)
        with scratch_bundle(versions) as copy:
            bundle.copy_into(copy)
            flush_tree(copy)
            _try(source, copy, trusted_key)
            if target.is_dir() and not target.is_symlink():
                _adopt(target)
            number = max(_numbers(target), default=0) + 1
            move(copy, versions / str(number))
        _point(target, number)
        _drop_waste(target)


def roll_back(target: Path, trusted_key: Path | None = None) -> None:
    """Returns to the bundle that the latest `install` replaced, once that passes the checks."""
    if _previous(target) is None:
        raise _no_previous(target)
    with _updating(target) as versions:
        if (number := _previous(target)) is None:  # another rollback came first
            raise _no_previous(target)
        _try(versions / str(number), versions / str(number), trusted_key)
        _point(target, number)
        _drop_waste(target)


def _no_previous(target: Path) -> BundleError:
    return BundleError(f"{target}: no earlier bundle is kept for it. Install the one you want.")


@contextmanager
def _updating(target: Path) -> Iterator[Path]:
    versions = _versions(target)
    try:
        versions.mkdir(parents=True, exist_ok=True)
        with locked(versions):
            yield versions
    except OSError as error:
        raise BundleError(
            f"{target}: cannot be updated: {error.strerror or error}. That needs write access in "
            f"{target.parent}, links, and room for one more bundle."
        ) from error


def _try(named: Path, folder: Path, trusted_key: Path | None) -> None:
    try:
        verify(folder, trusted_key)
        Engine.load(folder).generate("Ready?", Choice(["yes", "no"]), describe=False)
    except EdgeDecodeError as error:
        cause = str(error).replace(str(folder), str(named))
        raise BundleError(f"{cause.rstrip('.')}. Nothing was replaced.") from error


def _check_target(target: Path) -> None:
    if target.name in ("", "..") or (target.is_symlink() and _current(target) is None):
        raise BundleError(f"{target}: stands for another folder. Give that folder's own name.")
    if not target.is_symlink():  # so nothing shows that the numbered folders are ours
        for path in (target, *(_versions(target) / str(number) for number in _numbers(target))):
            _check_replaceable(path)


def _check_replaceable(path: Path) -> None:
    if path.exists() and (path.is_file() or any(path.iterdir())):
        try:
            parse_envelope(path, read_content(Folder(path)))
        except (BundleError, OSError) as error:
            raise BundleError(
                f"{path}: holds something other than a bundle, so install will not replace it. "
                "Move it, or give the target a new name."
            ) from error


def _adopt(target: Path) -> None:
    """Makes a plain folder the first version, and leaves a link to it."""
    if not any(target.iterdir()):
        target.rmdir()
        return
    first = _versions(target) / "1"
    first.symlink_to(_link_text(target, 1))
    if not exchange(first, target):
        first.unlink()
        raise BundleError(
            f"{target}: is a plain folder, and this file system cannot replace one in a single "
            "step. Install under a new name, which later installs can replace."
        )


def _point(target: Path, number: int) -> None:
    link = _versions(target) / _LINK
    link.unlink(missing_ok=True)
    link.symlink_to(_link_text(target, number))
    move(link, target)


def _drop_waste(target: Path) -> None:
    for number in _numbers(target) - {_current(target), _previous(target)}:
        version = _versions(target) / str(number)
        if version.is_symlink():  # from an `_adopt` that was killed
            version.unlink()
        else:
            with scratch_bundle(version.parent) as waste:
                move(version, waste)


def _versions(target: Path) -> Path:
    return target.parent / f"{target.name}.versions"


def _link_text(target: Path, number: int) -> Path:
    return Path(_versions(target).name, str(number))


def _numbers(target: Path) -> set[int]:
    return {int(path.name) for path in _versions(target).glob("[1-9]*") if path.name.isdecimal()}


def _current(target: Path) -> int | None:
    text = target.readlink() if target.is_symlink() else Path()
    is_ours = text.name.isdecimal() and text == _link_text(target, int(text.name))
    return int(text.name) if is_ours else None


def _previous(target: Path) -> int | None:
    current = _current(target) or 0
    return max((number for number in _numbers(target) if number < current), default=None)
