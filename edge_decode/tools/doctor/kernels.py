"""Checks whether every Numba kernel is in the on-disk cache, without compiling or caching any."""

import os
from pathlib import Path

from edge_decode.tools.doctor.isolation import IsolatedCallError, run_isolated
from edge_decode.tools.doctor.report import KernelCacheStatus

_TIMEOUT_SECONDS = 120
_WARNINGS = {
    "cold": "some kernels are not cached, so a first answer waits for them. Run `edge-decode "
    "cache-kernels`.",
    "unwritable": "some kernels are not cached and the cache cannot be written, so every start "
    "compiles them. Run `edge-decode cache-kernels` as a user who may write there, or set "
    "NUMBA_CACHE_DIR to a writable folder.",
}


class _KernelCacheMiss(BaseException):
    """Ends the warm-up at the first uncached kernel. No `except Exception` can catch it."""


def check_kernel_cache() -> tuple[KernelCacheStatus, str | None]:
    """Returns the state of the cache, and a warning unless it is warm."""
    try:
        kernels = run_isolated(_probe_cache, _TIMEOUT_SECONDS)
    except IsolatedCallError as crash:
        return KernelCacheStatus("unknown", None), f"the check of the kernels {crash}."
    return kernels, _WARNINGS.get(kernels.state)


def _probe_cache() -> KernelCacheStatus:
    """Runs the warm-up, and stops it as soon as Numba starts to compile."""
    from numba.core import event

    from edge_automata.runtime import kernel_cache as cache
    from edge_decode.tools.warmup import cache_kernels

    def stop_compiling(_: object) -> None:
        raise _KernelCacheMiss

    # The warm-up needs a temporary folder, and /dev/shm is writable even on a read-only root.
    os.environ.setdefault("TMPDIR", "/dev/shm")
    listener = event.RecordingListener()
    listener.on_start = stop_compiling
    event.register("numba:compile", listener)
    try:
        return KernelCacheStatus("warm", str(min(cache_kernels()).parent))
    except _KernelCacheMiss:
        writable = next(filter(_can_write, cache.list_folders()), None)
        if writable is None:
            return KernelCacheStatus("unwritable", str(cache.list_folders()[0]))
        return KernelCacheStatus("cold", str(writable))


def _can_write(folder: Path) -> bool:
    """Whether `folder` can be written, or could be created if it does not exist."""
    nearest = next(path for path in (folder, *folder.parents) if os.access(path, os.F_OK))
    return nearest.is_dir() and os.access(nearest, os.W_OK)
