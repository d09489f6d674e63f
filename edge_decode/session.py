"""A bundle's model, loaded on a device, with one sequence in its KV cache."""

import ctypes
import hashlib
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from edge_automata.forks import delaying_forks, repair_after_forks
from edge_decode.bundle import Bundle, StrPath
from edge_decode.errors import DeviceError, RequestError
from edge_decode.graphs import CHUNK, Cache, Logits, Read, Tokens
from edge_decode.manifest import GraphEntry, Manifest
from edge_decode.opening import open_best, open_candidate
from edge_devices import ProviderError
from edge_devices.runtime import gist, memory_remedy

__all__ = ["CHUNK", "Halted", "Read", "Session"]


class Halted(Exception):
    """A pass was stopped through `Session.halted`. The cache is valid up to `Session.length`."""


class Session:
    """Not for several threads at once.

    `device` is the provider in use, and `choice` says why.
    `context` is the most positions, and `length` the positions cached.
    `few` is the most ids in `Read.allowed` for which naming them saves time, and may be 0.
    What `save` returns, where `can_save`, is valid in any session with the same `cache_key`.
    """

    @delaying_forks()
    def __init__(
        self, bundle: Bundle, device: StrPath = "auto", threads: int | None = None
    ) -> None:
        self.choice, self._graph = open_best(bundle, device, threads)
        entry = self.choice.candidate.graph
        self.context = self.choice.candidate.context
        self.width = bundle.manifest.logits_width
        self.length = 0
        self._bundle = bundle
        self._logits: Logits = np.zeros((1, self.width), np.float32)
        self.device = entry.provider
        self.few = self._graph.few
        self.can_save = self._graph.cache is not None
        self.cache_key = _cache_key(bundle.manifest, entry)
        self._is_inherited = False
        repair_after_forks(self)

    def after_fork(self) -> None:
        """A child has neither the graph's threads nor its GPU. With one thread on the CPU there are
        none to miss, and the two processes share the weights.
        """
        if self.device != "cpu" or self.choice.candidate.target.threads > 1:
            # It must never be freed, even at exit: its destructor would wait for those threads.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._graph))
            self._is_inherited, self.length = True, 0

    @property
    def halted(self) -> bool:
        """While set, passes raise `Halted`. Another thread may set it, to stop one under way."""
        return bool(self._graph.options.terminate)

    @halted.setter
    def halted(self, halted: bool) -> None:
        self._graph.options.terminate = halted

    def read(self, tokens: Sequence[int], reads: Sequence[Read]) -> Logits:
        """Append tokens. Returns a row of logits for each read, in a buffer that is reused."""
        if len(reads) > len(self._logits):
            self._logits = np.zeros((len(reads), self.width), np.float32)
        return self._append(tokens, reads, self._logits[: len(reads)])

    def forward(self, tokens: Sequence[int]) -> Logits:
        """Append tokens. Returns the logits after the last, in a buffer that is reused."""
        logits: Logits = self.read(tokens, [Read(len(tokens) - 1)])[0]
        return logits

    def score(self, tokens: Sequence[int]) -> Logits:
        """Append tokens. Returns the logits after each of them, as a new [tokens, width] array."""
        reads = [Read(position) for position in range(len(tokens))]
        return self._append(tokens, reads, np.empty((len(reads), self.width), np.float32))

    def trim(self, length: int) -> None:
        """Forget every position from `length` on."""
        if not 0 <= length <= self.length:
            raise ValueError(f"cannot trim {self.length} positions to {length}")
        self.length = length

    def save(self, start: int, stop: int) -> Cache:
        """A copy of the cached positions from `start` up to `stop`, which lie on axis -2."""
        if not 0 <= start <= stop <= self.length:
            raise ValueError(f"cannot save positions {start} to {stop} of {self.length}")
        return self._cache()[:, :, start:stop].copy()

    def restore(self, start: int, rows: Cache) -> None:
        """Continue the first `start` positions with what `save` returned for the same place."""
        stop = start + rows.shape[-2]
        if not 0 <= start <= self.length or stop > self.context:
            raise ValueError(f"cannot restore positions {start} to {stop} after {self.length}")
        place = self._cache()[:, :, start:stop]
        if (rows.shape, rows.dtype) != (place.shape, place.dtype):
            raise ValueError(f"cannot restore {rows.dtype}{rows.shape}: it is another model's")
        place[...] = rows
        self.length = stop

    def _reload_inherited(self) -> None:
        if not self._is_inherited:
            return
        if self.device != "cpu":
            raise DeviceError(
                f"{self._bundle.path}: a forked process cannot use its parent's GPU. Load the "
                "engine after the fork, or start the process with the method 'spawn'."
            )
        with delaying_forks():
            try:
                graph = open_candidate(self._bundle, self.choice.candidate)
            except ProviderError as error:
                raise DeviceError(str(error)) from error
            graph.options = self._graph.options  # through which another thread may be halting it
            self._graph, self._is_inherited = graph, False

    def _cache(self) -> Cache:
        self._reload_inherited()
        if self._graph.cache is None:
            raise ValueError(f"this graph's cache cannot be copied on device {self.device}")
        return self._graph.cache

    def _append(self, tokens: Sequence[int], reads: Sequence[Read], out: Logits) -> Logits:
        ids = self._checked(tokens)
        if any(a >= b for a, b in pairwise([-1, *(read.position for read in reads), len(ids)])):
            raise ValueError(f"the positions to read must ascend, from 0 to {len(ids) - 1}")
        row = 0
        for start in range(0, len(ids), CHUNK):
            here = [Read(at - start, allowed) for at, allowed in reads if 0 <= at - start < CHUNK]
            self._run(ids[start : start + CHUNK], here, out[row : row + len(here)])
            row += len(here)
        return out

    def _checked(self, tokens: Sequence[int]) -> Tokens:
        if self.length + len(tokens) > self.context:
            raise RequestError(
                f"{self.length + len(tokens)} tokens do not fit the model's context of "
                f"{self.context}. Shorten the prompt."
            )
        if len(tokens) == 0 or min(tokens) < 0 or max(tokens) >= self.width:
            raise ValueError(f"a pass needs one token or more, each from 0 to {self.width - 1}")
        return np.ascontiguousarray(tokens, np.int64)

    def _run(self, ids: Tokens, reads: Sequence[Read], out: Logits) -> None:
        self._reload_inherited()
        try:
            with delaying_forks():
                self._graph.run(ids, self.length, reads, out)
        except RuntimeError as error:
            if self.halted:
                raise Halted from None
            account = ". ".join(filter(None, (gist(str(error)), memory_remedy(str(error)))))
            raise DeviceError(
                f"{self._bundle.path}: the model failed on device {self.device}: {account}"
            ) from error
        self.length += len(ids)


def _cache_key(manifest: Manifest, graph: GraphEntry) -> str:
    hashes = [file.sha256 for file in manifest.files_of(graph)]
    return f"{graph.provider}-{hashlib.sha256(''.join(hashes).encode()).hexdigest()[:32]}"
