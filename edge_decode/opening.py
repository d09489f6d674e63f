"""Loads the first of a bundle's graphs that the device will run."""

from functools import partial
from pathlib import Path
from typing import Any

import edge_devices
from edge_decode.bundle import Bundle, StrPath
from edge_decode.choosing import Candidate, Choice, candidates, choice_of
from edge_decode.errors import DeviceError
from edge_decode.graphs import INTERFACES, Graph, Place
from edge_decode.graphs.replayed import RecordingError, ReplayedGraph
from edge_decode.manifest import GraphEntry, damaged
from edge_decode.tensorrt.engines import open_engine
from edge_devices import GraphError, ProviderError, Target
from edge_devices.runtime import gist, memory_remedy

_AS_WRITTEN = ("shortlist", "appending")  # fused already, or for TensorRT to fuse
_UNRECORDABLE = "cannot use the graph capture feature"  # ONNX Runtime's words


def open_best(bundle: Bundle, device: StrPath, threads: int | None) -> tuple[Choice, Graph]:
    """Only "auto", or a profile that lists several providers, moves on from one that fails."""
    pending = candidates(bundle, device, threads)
    failures: list[str] = []  # not the errors, whose tracebacks would keep a model in memory
    while True:
        candidate = pending.pop(0)
        try:
            graph = open_candidate(bundle, candidate)
        except ProviderError as error:
            if isinstance(error, RecordingError):
                pending.insert(0, candidate.unrecorded())
            if not pending:
                raise DeviceError(str(error)) from error
            failures.append(str(error))
        else:
            return choice_of(bundle, device, candidate, failures), graph


def open_candidate(bundle: Bundle, candidate: Candidate) -> Graph:
    """Raises ProviderError."""
    entry, target = candidate.graph, candidate.target
    try:
        session = open_session(bundle, candidate)
    except ProviderError as error:
        if _UNRECORDABLE in str(error):
            raise RecordingError("some of the graph's nodes run on the CPU") from error
        raise
    kind = ReplayedGraph if candidate.replays else INTERFACES[entry.interface]
    try:
        return kind(session, Place(target.memory, candidate.context))
    except (MemoryError, OSError, RuntimeError) as error:
        remedy = memory_remedy(str(error)) or "Free memory"
        raise ProviderError(
            f"{bundle.path}: device {target.provider} could not set up a cache of "
            f"{candidate.context} positions ({gist(str(error))}). {remedy}, or use a profile with "
            "a shorter context."
        ) from error


def open_session(bundle: Bundle, candidate: Candidate) -> Any:
    """Its `InferenceSession`. Raises ProviderError."""
    require_runnable(bundle, candidate.graph)
    open_on = partial(_open_file, bundle, candidate.graph)
    if candidate.target.provider == "tensorrt":
        with bundle.checking_graph(candidate.graph):
            return open_engine(bundle, candidate, open_on)
    with bundle.loading_graph(candidate.graph) as path:
        return open_on(path, candidate.target)


def _open_file(bundle: Bundle, entry: GraphEntry, path: Path, target: Target) -> Any:
    try:
        return edge_devices.open_graph(path, target, as_written=entry.interface in _AS_WRITTEN)
    except GraphError as error:
        raise damaged(bundle.path, f"ONNX Runtime cannot load {entry.path} ({error})") from error


def require_runnable(bundle: Bundle, graph: GraphEntry) -> None:
    """Raises ProviderError if this installation is too old for the graph."""
    if graph.interface not in INTERFACES:
        raise ProviderError(
            f"{bundle.path}: {graph.path} has the interface {graph.interface!r}, which this "
            "edge-decode does not know. Upgrade edge-decode."
        )
    installed = edge_devices.runtime_version()
    if installed < tuple(map(int, graph.min_onnxruntime.split("."))):
        raise ProviderError(
            f"{bundle.path}: {graph.path} needs ONNX Runtime {graph.min_onnxruntime} or later, "
            f"and this is {installed[0]}.{installed[1]}. Upgrade ONNX Runtime."
        )
