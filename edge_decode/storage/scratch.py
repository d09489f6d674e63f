"""Hidden folders for a bundle that is being built, or that has been replaced.

One is deleted as soon as no process writes it and no engine reads it. What a killed process or a
running engine leaves is deleted by the next update in the same place.
"""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from edge_decode.storage.atomic import exchange, locked, move
from edge_decode.storage.folder import IN_USE

_PREFIX = ".edge-decode-"
_BUNDLE = "bundle"
_ASIDE = "old"


@contextmanager
def scratch_bundle(parent: Path) -> Iterator[Path]:
    """Yields an empty folder within `parent`. Whatever has that name afterwards is waste."""
    for left in parent.glob(f"{_PREFIX}*/{_BUNDLE}"):
        _delete_unused(left.parent)
    scratch = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
    bundle = scratch / _BUNDLE
    try:
        with locked(scratch):
            bundle.mkdir()
            made = bundle.stat()
            try:
                yield bundle
            finally:
                # It never went into service, so only its maker's traceback can still hold it.
                with suppress(OSError):
                    if os.path.samestat(made, bundle.stat()) and not (scratch / _ASIDE).exists():
                        shutil.rmtree(bundle)
    finally:
        _delete_unused(scratch)


def swap(scratch: Path, target: Path) -> None:
    """Exchanges a `scratch_bundle` and `target`: in one step, where the file system can."""
    if exchange(scratch, target):
        return
    aside = scratch.with_name(_ASIDE)
    move(target, aside)
    try:
        move(scratch, target)
    finally:
        move(aside, scratch if target.exists() else target)


def _delete_unused(scratch: Path) -> None:
    in_use = scratch / _BUNDLE / IN_USE
    with suppress(OSError), ExitStack() as locks:
        locks.enter_context(locked(scratch, wait=False))
        if in_use.exists():
            locks.enter_context(locked(in_use, wait=False))
        if not (scratch / _ASIDE).exists():  # else it holds the only copy of a bundle
            shutil.rmtree(scratch)
