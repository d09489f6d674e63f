"""Whether a start would have to compile kernels, found without compiling or caching any."""

import os
from pathlib import Path

from edge_decode.doctor.isolation import Crashed, isolated
from edge_decode.doctor.report import Kernels

_SECONDS = 120
_ADVICE = {
    "cold": "some kernels are not cached, so a first answer waits for them. Run `edge-decode "
    "cache-kernels`.",
    "unwritable": "some kernels are not cached and the cache cannot be written, so every start "
    "compiles them. Run `edge-decode cache-kernels` as a user who may write there, or set "
    "NUMBA_CACHE_DIR to a writable folder.",
}


class _Miss(BaseException):
    """Ends the rehearsal at the first kernel that is not cached, past any handler of errors."""


def examine_kernels() -> tuple[Kernels, str | None]:
    """Returns a warning too, unless the cache is warm."""
    try:
        kernels = isolated(_examine, _SECONDS)
    except Crashed as crash:
        return Kernels("unknown", None), f"the check of the kernels {crash}."
    return kernels, _ADVICE.get(kernels.state)


def _examine() -> Kernels:
    from numba.core import event

    from edge_automata.kernels import cache
    from edge_decode.rehearsal import cache_kernels

    def refuse(_: object) -> None:
        raise _Miss

    # The rehearsal needs a scratch folder, and this one outlives a read-only root.
    os.environ.setdefault("TMPDIR", "/dev/shm")
    listener = event.RecordingListener()
    listener.on_start = refuse
    event.register("numba:compile", listener)
    try:
        return Kernels("warm", str(min(cache_kernels()).parent))
    except _Miss:
        writable = next(filter(_can_write, cache.folders()), None)
        return Kernels("cold" if writable else "unwritable", str(writable or cache.folders()[0]))


def _can_write(folder: Path) -> bool:
    """It may have to be made first."""
    nearest = next(path for path in (folder, *folder.parents) if os.access(path, os.F_OK))
    return nearest.is_dir() and os.access(nearest, os.W_OK)
