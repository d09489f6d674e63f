"""Opens a graph from its cached engine, which is built first if there is none."""

import hashlib
import json
import logging
import shlex
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from edge_decode.bundle import Bundle
from edge_decode.choosing import Candidate
from edge_decode.graphs.appending import input_shapes
from edge_decode.manifest import GraphEntry, damaged
from edge_decode.storage.atomic import locked
from edge_decode.storage.graph_inputs import graph_inputs
from edge_decode.tensorrt.cache import VARIABLE, building, cache_root, holds_engine
from edge_devices import ProviderError, Target
from edge_devices.options import Options
from edge_devices.tensorrt import cache_options, keeps_types, platform_name, shape_options

log = logging.getLogger("edge_decode.tensorrt")


def engine_folder(bundle: Bundle, candidate: Candidate) -> Path | None:
    """Where the engine is, or will be. None where TensorRT or its GPU is not to be found.

    ONNX Runtime's own key leaves out the weights, so it would run one model's for another's.
    """
    platform = platform_name()
    if platform is None:
        return None
    checksums = [file.sha256 for file in bundle.manifest.files_of(candidate.graph)]
    facts = json.dumps(
        [candidate.graph.path, checksums, _options(bundle, candidate)], sort_keys=True
    )
    return cache_root() / platform / hashlib.sha256(facts.encode()).hexdigest()[:32]


def build_command(bundle: Bundle) -> str:
    """For a message."""
    return f"`edge-decode cache-engine {shlex.quote(str(bundle.path))}`"


def open_engine(
    bundle: Bundle, candidate: Candidate, open_on: Callable[[Path, Target], Any]
) -> Any:
    """What `open_on` returns for a graph's file: a session. Raises ProviderError.

    TensorRT parses the graph at each load and may map its weights, so it is given a copy that lies
    with the engine, where no change to the bundle reaches it.
    """
    graph = candidate.graph
    folder = engine_folder(bundle, candidate)
    if folder is None:
        with bundle.loading_graph(graph) as path:
            open_on(path, candidate.target)  # its error tells why. Without shapes it builds nothing
        raise ProviderError(
            "device tensorrt: the GPU or TensorRT's release cannot be told, and engines are kept "
            "by them. Use Linux, or device cuda."
        )
    options = _options(bundle, candidate)

    def open_in(place: Path) -> Any:
        target = replace(candidate.target, options={**options, **cache_options(place)})
        return open_on(place / graph.path, target)

    def is_built() -> bool:
        return holds_engine(folder) and (folder / graph.path).is_file()

    try:
        if not is_built():
            folder.parent.mkdir(parents=True, exist_ok=True)
            with locked(folder.parent):
                if not is_built():  # another process may have built it meanwhile
                    return _build(bundle, graph, folder, open_in)
    except OSError as error:
        raise ProviderError(
            f"{folder}: the TensorRT engine for {bundle.path} is not here, and cannot be stored: "
            f"{error.strerror or error}. Run {build_command(bundle)} while this folder can be "
            f"written, or set {VARIABLE} to another."
        ) from error
    try:
        return open_in(folder)
    except ProviderError as error:
        raise ProviderError(f"{error} If the engine is damaged, delete {folder}.") from error


def _options(bundle: Bundle, candidate: Candidate) -> Options:
    """All that decide what is built."""
    shapes = {each.name: each.shape for each in graph_inputs(bundle.read_graph(candidate.graph))}
    match shapes.get("past"):
        case (None, int(width)):
            spans = input_shapes(candidate.context, width)
            return {**candidate.target.options, **shape_options(spans)}
    raise damaged(bundle.path, f"{candidate.graph.path} is no graph for TensorRT")


def _build(bundle: Bundle, graph: GraphEntry, folder: Path, open_in: Callable[[Path], Any]) -> Any:
    with building(folder) as unfinished:
        log.warning("Building a TensorRT engine for %s, once. It can take minutes.", bundle.path)
        if not keeps_types():
            log.warning(
                "With this ONNX Runtime it may compute in float32, which is slower and takes more "
                "memory. Use a release from 1.23 to 1.26, or compare device cuda."
            )
        bundle.copy_graph(graph, unfinished)
        open_in(unfinished)
        if not holds_engine(unfinished):
            raise ProviderError(
                f"{bundle.path}: TensorRT did not leave one engine for the whole graph in "
                f"{folder.parent}. Check that its disk has room, or use device cuda."
            )
        return open_in(unfinished)  # proves the file whole, and is rid of the builder's memory
