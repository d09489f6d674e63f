"""A bundle's model, loaded on a device, with one sequence in its KV cache."""

from collections.abc import Sequence

import numpy as np

import edge_devices
from edge_decode.bundle import Bundle
from edge_decode.errors import DeviceError, RequestError
from edge_decode.graphs import INTERFACES, Graph, Logits, Tokens
from edge_decode.manifest import GraphEntry, damaged

CHUNK = 256
"""The most tokens in one pass. More would take more scratch memory, and be no faster."""


class Session:
    """Not for several threads at once.

    `device` is the one in use, `context` the most positions, `length` the positions cached.
    """

    def __init__(self, bundle: Bundle, device: str = "auto", threads: int | None = None) -> None:
        self.context = bundle.manifest.context
        self.width = bundle.manifest.logits_width
        self.length = 0
        self._bundle = bundle
        self._logits: Logits = np.zeros((1, self.width), np.float32)
        try:
            self.device, self._graph = _open_best(bundle, device, threads)
        except edge_devices.ProviderError as error:
            raise DeviceError(str(error)) from error

    def forward(self, tokens: Sequence[int]) -> Logits:
        """Append tokens. Returns the logits after the last, in a buffer that is reused."""
        ids = self._checked(tokens)
        for start in range(0, len(ids), CHUNK):
            self._run(ids[start : start + CHUNK], self._logits)
        logits: Logits = self._logits[0]
        return logits

    def score(self, tokens: Sequence[int]) -> Logits:
        """Append tokens. Returns the logits after each of them, as a new [tokens, width] array."""
        ids = self._checked(tokens)
        logits = np.empty((len(ids), self.width), np.float32)
        for start in range(0, len(ids), CHUNK):
            self._run(ids[start : start + CHUNK], logits[start : start + CHUNK])
        return logits

    def trim(self, length: int) -> None:
        """Forget every position from `length` on."""
        if not 0 <= length <= self.length:
            raise ValueError(f"cannot trim {self.length} positions to {length}")
        self.length = length

    def _checked(self, tokens: Sequence[int]) -> Tokens:
        if self.length + len(tokens) > self.context:
            raise RequestError(
                f"{self.length + len(tokens)} tokens do not fit the model's context of "
                f"{self.context}. Shorten the prompt."
            )
        if len(tokens) == 0 or min(tokens) < 0 or max(tokens) >= self.width:
            raise ValueError(f"a pass needs one token or more, each from 0 to {self.width - 1}")
        return np.ascontiguousarray(tokens, np.int64)

    def _run(self, ids: Tokens, out: Logits) -> None:
        try:
            self._graph.run(ids, self.length, out)
        except RuntimeError as error:
            raise DeviceError(
                f"{self._bundle.path}: the model failed on device {self.device}: {error}"
            ) from error
        self.length += len(ids)


def _open_best(bundle: Bundle, asked: str, threads: int | None) -> tuple[str, Graph]:
    """Only "auto" has several candidates, so only it moves on from a device that fails."""
    graphs = [
        graph
        for device in edge_devices.candidates(asked)
        for graph in bundle.manifest.graphs
        if (graph.role, graph.provider) == ("decoder", device)
    ]
    if not graphs:
        device = "cpu" if asked == "auto" else asked
        raise DeviceError(
            f"{bundle.path}: the bundle has no graph for device {device}. Export one with "
            f"`edge-decode export MODEL -o {bundle.path} --device {device}`."
        )
    for graph in graphs[:-1]:
        try:
            return graph.provider, _open(bundle, graph, threads)
        except edge_devices.ProviderError:
            continue
    return graphs[-1].provider, _open(bundle, graphs[-1], threads)


def _open(bundle: Bundle, graph: GraphEntry, threads: int | None) -> Graph:
    if graph.interface not in INTERFACES:
        raise edge_devices.ProviderError(
            f"{bundle.path}: {graph.path} has the interface {graph.interface!r}, which this "
            "edge-decode does not know. Upgrade edge-decode."
        )
    installed = edge_devices.runtime_version()
    if installed < tuple(map(int, graph.min_onnxruntime.split("."))):
        raise edge_devices.ProviderError(
            f"{bundle.path}: {graph.path} needs ONNX Runtime {graph.min_onnxruntime} or later, "
            f"and this is {installed[0]}.{installed[1]}. Upgrade ONNX Runtime."
        )
    try:
        session = edge_devices.open_graph(bundle.path / graph.path, graph.provider, threads)
    except edge_devices.GraphError as error:
        raise damaged(bundle.path, f"ONNX Runtime cannot load {graph.path} ({error})") from error
    try:
        return INTERFACES[graph.interface](session, graph.provider, bundle.manifest.context)
    except (MemoryError, RuntimeError) as error:
        raise edge_devices.ProviderError(
            f"{bundle.path}: no room on device {graph.provider} for a cache of "
            f"{bundle.manifest.context} positions ({error}). Free memory, or use a smaller model."
        ) from error
