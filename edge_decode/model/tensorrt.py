"""TensorRT engines, which are built once and cached outside the bundle. See docs/how-to/gpu.md.

An engine lives in ROOT/PLATFORM/KEY, and the platform's timing cache in ROOT/PLATFORM. ONNX Runtime
writes these files in place and checks no write. So it builds in a temporary folder, which is
renamed to KEY only once the engine has loaded from there and is flushed to the disk.
"""

import hashlib
import json
import logging
import os
import shlex
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from edge_decode.bundle.atomic import fsync_tree, hold_lock, rename_durably
from edge_decode.bundle.manifest import GraphEntry, make_damaged_error
from edge_decode.bundle.onnx_model import read_graph_inputs
from edge_decode.bundle.reader import Bundle
from edge_decode.model.backends.appending import get_input_shapes
from edge_decode.model.selection import LoadPlan
from edge_devices import ProviderError, Target
from edge_devices.runtime import ProviderOptions
from edge_devices.tensorrt import (
    build_cache_options,
    build_shape_options,
    identify_platform,
    is_strongly_typed,
)

_ROOT_VARIABLE = "EDGE_DECODE_ENGINE_DIR"
_UNFINISHED_SUFFIX = ".unfinished"
_TIMING_FILES = "*.timing"

_log = logging.getLogger("edge_decode.model.tensorrt")


def open_engine(bundle: Bundle, plan: LoadPlan, open_file: Callable[[Path, Target], Any]) -> Any:
    """Returns an `InferenceSession` on the cached engine, which is built first if there is none.

    `open_file` opens an ONNX file on a target. TensorRT parses the graph at each load and may map
    its weights, so it gets a copy in the engine's folder, which no change to the bundle can reach.
    Raises ProviderError.
    """
    graph = plan.graph
    folder = locate_engine(bundle, plan)
    if folder is None:
        # Let the provider fail, since its error says why. Without shapes it builds nothing.
        with bundle.open_graph(graph) as path:
            open_file(path, plan.target)
        raise ProviderError(
            "device tensorrt: cannot identify the GPU or the version of TensorRT, which the "
            "engine cache needs. Use Linux, or device cuda."
        )
    options = _build_engine_options(bundle, plan)

    def open_from(place: Path) -> Any:
        target = replace(plan.target, options={**options, **build_cache_options(place)})
        return open_file(place / graph.path, target)

    def is_built() -> bool:
        return has_engine(folder) and (folder / graph.path).is_file()

    try:
        if not is_built():
            folder.parent.mkdir(parents=True, exist_ok=True)
            with hold_lock(folder.parent):
                if not is_built():  # another process may have built it meanwhile
                    return _build_engine(bundle, graph, folder, open_from)
    except OSError as error:
        raise ProviderError(
            f"{folder}: the TensorRT engine for {bundle.path} is not here, and cannot be stored: "
            f"{error.strerror or error}. Run {format_build_command(bundle)} while this folder can "
            f"be written, or set {_ROOT_VARIABLE} to another."
        ) from error
    try:
        return open_from(folder)
    except ProviderError as error:
        raise ProviderError(f"{error} If the engine is damaged, delete {folder}.") from error


def locate_engine(bundle: Bundle, plan: LoadPlan) -> Path | None:
    """Returns the folder where the plan's engine is or will be. None without TensorRT or a GPU.

    ONNX Runtime's own cache key leaves out the weights, so it could run another model's engine.
    Ours includes their checksums.
    """
    platform = identify_platform()
    if platform is None:
        return None
    checksums = [file.sha256 for file in bundle.manifest.get_graph_files(plan.graph)]
    options = _build_engine_options(bundle, plan)
    key = json.dumps([plan.graph.path, checksums, options], sort_keys=True)
    return get_cache_root() / platform / hashlib.sha256(key.encode()).hexdigest()[:32]


def get_cache_root() -> Path:
    caches = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    root = os.environ.get(_ROOT_VARIABLE) or f"{caches}/edge-decode/engines"
    # `Path.expanduser` would raise for a user who has no home folder.
    return Path(os.path.expanduser(root)).absolute()  # noqa: PTH111


def has_engine(folder: Path) -> bool:
    """Whether the folder has exactly one engine and its profile. A split graph leaves several."""
    return all(len(list(folder.glob(files))) == 1 for files in ("*.engine", "*.profile"))


def format_build_command(bundle: Bundle) -> str:
    """Returns the command that builds the bundle's engine, quoted for an error message."""
    return f"`edge-decode cache-engine {shlex.quote(str(bundle.path))}`"


def _build_engine_options(bundle: Bundle, plan: LoadPlan) -> ProviderOptions:
    """Returns every provider option that affects the engine: the profile's, and the shapes."""
    shapes = {each.name: each.shape for each in read_graph_inputs(bundle.read_graph(plan.graph))}
    match shapes.get("past"):
        case (None, int(row_width)):
            ranges = get_input_shapes(plan.context, row_width)
            return {**plan.target.options, **build_shape_options(ranges)}
    raise make_damaged_error(bundle.path, f"{plan.graph.path} is not a graph for TensorRT")


def _build_engine(
    bundle: Bundle, graph: GraphEntry, folder: Path, open_from: Callable[[Path], Any]
) -> Any:
    with _staging(folder) as unfinished:
        _log.warning("Building a TensorRT engine for %s, once. It can take minutes.", bundle.path)
        if not is_strongly_typed():
            _log.warning(
                "With this ONNX Runtime it may compute in float32, which is slower and takes more "
                "memory. Use a release from 1.23 to 1.26, or compare device cuda."
            )
        bundle.copy_graph(graph, unfinished)
        open_from(unfinished)
        if not has_engine(unfinished):
            raise ProviderError(
                f"{bundle.path}: TensorRT did not leave one engine for the whole graph in "
                f"{folder.parent}. Check that its disk has room, or use device cuda."
            )
        # Loading it again proves that the file is whole, and frees the builder's memory.
        return open_from(unfinished)


@contextmanager
def _staging(folder: Path) -> Iterator[Path]:
    """Yields a folder with a copy of the timing cache, and renames it to `folder` on success.

    The caller holds the lock on the platform's folder, so any unfinished build there is stale.
    """
    platform, unfinished = folder.parent, folder.with_suffix(_UNFINISHED_SUFFIX)
    for stale in [*platform.glob(f"*{_UNFINISHED_SUFFIX}"), *platform.glob(folder.name)]:
        shutil.rmtree(stale)
    unfinished.mkdir()
    try:
        for timings in platform.glob(_TIMING_FILES):
            shutil.copy(timings, unfinished)
        yield unfinished
        fsync_tree(unfinished)
        for timings in list(unfinished.glob(_TIMING_FILES)):
            rename_durably(timings, platform / timings.name)
        rename_durably(unfinished, folder)
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)
