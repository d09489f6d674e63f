"""The folders that hold engines: ROOT/PLATFORM/KEY, with the platform's timings beside them.

ONNX Runtime writes these files in place and checks no write. So it builds in a folder of another
name, which gets its key only once the engine has loaded from there and is on the disk.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edge_decode.storage.atomic import flush_tree, move

VARIABLE = "EDGE_DECODE_ENGINE_DIR"

_UNFINISHED = ".unfinished"
_TIMINGS = "*.timing"


def cache_root() -> Path:
    caches = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    root = os.environ.get(VARIABLE) or f"{caches}/edge-decode/engines"
    return Path(os.path.expanduser(root)).absolute()  # noqa: PTH111 (Path's raises without a home)


def holds_engine(folder: Path) -> bool:
    """Just one, with its shapes. A graph that TensorRT takes in parts leaves one for each."""
    return all(len(list(folder.glob(files))) == 1 for files in ("*.engine", "*.profile"))


@contextmanager
def building(folder: Path) -> Iterator[Path]:
    """Yields a folder with the timings so far, which becomes `folder` if the block ends well.

    The caller holds the lock on the platform's folder, so any unfinished one there is waste.
    """
    platform, unfinished = folder.parent, folder.with_suffix(_UNFINISHED)
    for waste in [*platform.glob(f"*{_UNFINISHED}"), *platform.glob(folder.name)]:
        shutil.rmtree(waste)
    unfinished.mkdir()
    try:
        for timings in platform.glob(_TIMINGS):
            shutil.copy(timings, unfinished)
        yield unfinished
        flush_tree(unfinished)
        for timings in list(unfinished.glob(_TIMINGS)):
            move(timings, platform / timings.name)
        move(unfinished, folder)
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)
