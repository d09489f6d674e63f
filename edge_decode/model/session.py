"""One sequence in a backend's KV cache: append tokens, trim them, save and restore them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import numpy as np

from edge_automata.runtime import delaying_forks
from edge_decode.errors import DeviceError, RequestError
from edge_decode.model.backends import (
    MAX_CHUNK_TOKENS,
    Backend,
    KVCache,
    KVStore,
    Logits,
    TokenArray,
)
from edge_devices.errors import extract_cause, suggest_memory_remedy


class Halted(Exception):
    """`Session.halted` stopped a forward pass. The KV cache is valid up to `Session.length`."""


class Session:
    """Runs one sequence on any backend. Not thread-safe. `BundleSession` loads a bundle's model."""

    def __init__(
        self, backend: Backend, context: int, width: int, device: str = "cpu", name: str = "model"
    ) -> None:
        self.context = context
        """The most positions that the KV cache holds."""
        self.width = width
        """The number of logits at each position."""
        self.length = 0
        """The number of positions in the KV cache now."""
        self.device = device
        """The execution provider in use."""
        self.device_reason = f"Running on {device}."
        """A sentence for the user about the choice of device."""
        self.can_save = backend.kv_cache is not None
        """Whether `save` and `restore` work. They need a KV cache in main memory."""
        self.cache_key: str | None = None
        """Sessions with the same key can restore what one another saved. None matches no other."""
        self.backend = backend
        self._name = name  # for error messages
        self._halted = False
        self._logits: Logits = np.zeros((1, width), np.float32)

    @property
    def halted(self) -> bool:
        """While set, forward passes raise `Halted`. Another thread may set it to stop one."""
        return self._halted

    @halted.setter
    def halted(self, halted: bool) -> None:
        self._halted = halted
        self.backend.halted = halted

    def forward(self, tokens: Sequence[int], positions: Sequence[int]) -> Logits:
        """Appends tokens, and returns the logits at `positions`, their ascending indices.

        The result is [len(positions), width], in a buffer that the next call overwrites.
        """
        if len(positions) > len(self._logits):
            self._logits = np.zeros((len(positions), self.width), np.float32)
        return self._append(tokens, positions, self._logits[: len(positions)])

    def next_logits(self, tokens: Sequence[int]) -> Logits:
        """Appends tokens, and returns the logits after the last, in the buffer of `forward`."""
        logits: Logits = self.forward(tokens, [len(tokens) - 1])[0]
        return logits

    def score(self, tokens: Sequence[int]) -> Logits:
        """Appends tokens, and returns the logits after each, as a new [tokens, width] array."""
        positions = range(len(tokens))
        return self._append(tokens, positions, np.empty((len(positions), self.width), np.float32))

    def trim(self, length: int) -> None:
        """Drops every position from `length` on from the KV cache."""
        if not 0 <= length <= self.length:
            raise ValueError(f"cannot trim {self.length} positions to {length}")
        self.length = length

    def save(self, start: int, stop: int) -> KVCache:
        """Returns a copy of the KV cache from position `start` up to `stop`."""
        if not 0 <= start <= stop <= self.length:
            raise ValueError(f"cannot save positions {start} to {stop} of {self.length}")
        return self._get_kv_cache().read(start, stop)

    def restore(self, start: int, rows: KVCache) -> None:
        """Replaces the KV cache from `start` on with rows that `save` copied from that position."""
        stop = start + rows.shape[-2]
        if not 0 <= start <= self.length or stop > self.context:
            raise ValueError(f"cannot restore positions {start} to {stop} after {self.length}")
        kv_cache = self._get_kv_cache()
        empty, given = kv_cache.read(0, 0), rows[..., :0, :]
        if (given.shape, given.dtype) != (empty.shape, empty.dtype):
            raise ValueError(f"cannot restore {rows.dtype}{rows.shape}: it is another model's")
        kv_cache.write(start, rows)
        self.length = stop

    def check_tokens(self, tokens: Sequence[int], past: int) -> None:
        """Raises an error unless the model can run `tokens` after `past` positions."""
        if past + len(tokens) > self.context:
            raise RequestError(
                f"{past + len(tokens)} tokens do not fit the model's context of "
                f"{self.context}. Shorten the prompt."
            )
        if len(tokens) == 0 or min(tokens) < 0 or max(tokens) >= self.width:
            raise ValueError(
                f"a forward pass needs one token or more, each from 0 to {self.width - 1}"
            )

    @contextmanager
    def explaining_failures(self) -> Iterator[None]:
        """Turns a backend's RuntimeError into Halted, or else into a DeviceError."""
        try:
            yield
        except RuntimeError as error:
            if self.halted:
                raise Halted from None
            cause, remedy = extract_cause(str(error)), suggest_memory_remedy(str(error))
            raise DeviceError(
                f"{self._name}: the model failed on device {self.device}: "
                + ". ".join(filter(None, (cause, remedy)))
            ) from error

    def _get_backend(self) -> Backend:
        """Returns the backend, ready to use. A subclass may reload it here."""
        return self.backend

    def _get_kv_cache(self) -> KVStore:
        kv_cache = self._get_backend().kv_cache
        if kv_cache is None:
            raise ValueError(f"this model's KV cache cannot be copied on device {self.device}")
        return kv_cache

    def _append(self, tokens: Sequence[int], positions: Sequence[int], out: Logits) -> Logits:
        """Runs the tokens in chunks, and fills `out` with the logits at `positions`."""
        self.check_tokens(tokens, self.length)
        ids = np.ascontiguousarray(tokens, np.int64)
        if any(a >= b for a, b in pairwise([-1, *positions, len(ids)])):
            raise ValueError(f"the logit positions must ascend, from 0 to {len(ids) - 1}")
        row = 0
        for start in range(0, len(ids), MAX_CHUNK_TOKENS):
            stop = start + MAX_CHUNK_TOKENS
            in_chunk = [position - start for position in positions if start <= position < stop]
            self._run_chunk(ids[start:stop], in_chunk, out[row : row + len(in_chunk)])
            row += len(in_chunk)
        return out

    def _run_chunk(self, ids: TokenArray, positions: Sequence[int], out: Logits) -> None:
        backend = self._get_backend()
        with self.explaining_failures(), delaying_forks():
            backend.forward(ids, self.length, positions, out)
        self.length += len(ids)
