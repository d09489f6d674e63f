"""One forward pass, for each interface that a decoder graph may have. Each owns its KV cache."""

import contextlib
import math
import mmap
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from edge_devices import onnxruntime

Tokens = NDArray[np.int64]
Logits = NDArray[np.float32]
Cache = NDArray[Any]
"""[keys and values of each layer, kv heads, positions, head size]"""

_DTYPES: dict[str, type[np.floating]] = {"tensor(float)": np.float32, "tensor(float16)": np.float16}


class Read(NamedTuple):
    """Asks for the logits after one token of a pass."""

    position: int
    """An index into the tokens of the pass."""
    allowed: NDArray[np.int32] | None = None
    """The only ids whose logits will be looked at. The rest of the row may then hold anything."""


class Graph(Protocol):
    few: int
    """The most ids in `Read.allowed` for which naming them saves time."""
    cache: Cache | None
    """The cache itself, where it is one array in this process's memory."""
    options: Any
    """ONNX Runtime's `RunOptions`, for every pass."""

    def run(self, tokens: Tokens, past: int, reads: Sequence[Read], out: Logits) -> None:
        """Continue the first `past` cached positions with `tokens`, dropping any later ones.

        `out` is C-contiguous [reads, width], and gets a row for each read.
        """


class TunedGraph:
    """Past and present are one buffer, allocated and bound once. A pass writes only new rows.

    On the CPU a single token or read is doubled. It would take other kernels, which round
    differently, and a token's logits would then depend on how the text was cut into passes.
    """

    few = 0

    def __init__(self, session: Any, device: str, context: int) -> None:
        self.options = onnxruntime().RunOptions()
        self._session = session
        self._binding = session.io_binding()
        self._context = context
        self._least = 2 if device == "cpu" else 1
        self._last = np.zeros(1, np.int32)
        self._total = np.zeros((), np.int32)
        pasts = [value for value in session.get_inputs() if value.name.startswith("past.")]
        _, heads, _, size = pasts[0].shape
        cache = _untouched_zeros((len(pasts), heads, context, size), _DTYPES[pasts[0].type])
        self.cache = cache if device == "cpu" else None
        self._buffers = []  # OrtValues, which must stay alive. On the CPU they are views of `cache`
        for past, zeros in zip(pasts, cache, strict=True):
            buffer = onnxruntime().OrtValue.ortvalue_from_numpy(zeros[None], device, 0)
            self._binding.bind_ortvalue_input(past.name, buffer)
            self._binding.bind_ortvalue_output(past.name.replace("past.", "present."), buffer)
            self._buffers.append(buffer)

    def run(self, tokens: Tokens, past: int, reads: Sequence[Read], out: Logits) -> None:
        rows = self._padded(reads or [Read(0)])  # not every provider takes an empty tensor
        logits = out if len(rows) == len(out) else np.empty((len(rows), out.shape[1]), np.float32)
        self._bind_logits("logits", logits)
        self._run(tokens, past, rows)
        if logits is not out:
            out[:] = logits[: len(out)]

    def _padded(self, reads: Sequence[Read]) -> Sequence[Read]:
        return [*reads] * self._least if len(reads) == 1 else reads

    def _bind_logits(self, name: str, out: Logits) -> None:
        self._binding.bind_output(name, "cpu", 0, np.float32, (1, *out.shape), out.ctypes.data)

    def _run(self, tokens: Tokens, past: int, reads: Sequence[Read]) -> None:
        if len(tokens) == 1:  # the last position has no room, but no token follows it either
            tokens = tokens.repeat(min(self._least, self._context - past))
        self._total[()] = past + len(tokens)
        self._last[0] = past + len(tokens) - 1
        positions = np.array([read.position for read in reads], np.int64)
        # Binding an input is what copies it to a GPU, so these are bound anew for each pass.
        binding = self._binding
        binding.bind_cpu_input("input_ids", tokens[None])
        binding.bind_cpu_input("logit_positions", positions)
        binding.bind_cpu_input("last_position", self._last)
        binding.bind_cpu_input("total_length", self._total)
        self._session.run_with_iobinding(binding, self.options)


class ShortlistGraph(TunedGraph):
    """A tuned graph with a second head, for a few tokens."""

    few = 256  # that many cost about as much as one more row of all logits

    def run(self, tokens: Tokens, past: int, reads: Sequence[Read], out: Logits) -> None:
        lists = {
            row: allowed
            for row, (_, allowed) in enumerate(reads)
            if allowed is not None and len(allowed) <= self.few
        }
        whole = np.array([row for row in range(len(reads)) if row not in lists], np.int64)
        shortlist = np.concatenate([np.empty(0, np.int64), *lists.values()])
        reads = self._padded(reads)
        listed = np.empty((len(reads), len(shortlist)), np.float32)
        self._binding.bind_cpu_input("whole_rows", whole)
        self._binding.bind_cpu_input("shortlist", shortlist)
        self._bind_logits("logits", out[: len(whole)])
        self._bind_logits("shortlist_logits", listed)
        self._run(tokens, past, reads)
        if lists:
            for source in reversed(range(len(whole))):
                out[whole[source]] = out[source]
            for row in lists:
                out[row, shortlist] = listed[row]


class PlainGraph:
    """optimum's graph. Each pass returns a longer copy of the cache, which stays on the device."""

    few = 0
    cache: Cache | None = None

    def __init__(self, session: Any, device: str, context: int) -> None:
        self.options = onnxruntime().RunOptions()
        self._session = session
        self._device = device
        self._inputs = {value.name for value in session.get_inputs()}
        self._positions = np.arange(context, dtype=np.int64)[None]
        self._ones = np.ones((1, context), np.int64)
        self._empty = {
            value.name: np.zeros((1, value.shape[1], 0, value.shape[3]), _DTYPES[value.type])
            for value in session.get_inputs()
            if value.name.startswith("past_key_values.")
        }
        self._present: dict[str, Any] = {}  # OrtValues of [1, kv heads, self._length, head size]
        self._length = 0

    def run(self, tokens: Tokens, past: int, reads: Sequence[Read], out: Logits) -> None:
        total = past + len(tokens)
        feed = {
            "input_ids": tokens[None],
            "attention_mask": self._ones[:, :total],
            "position_ids": self._positions[:, past:total],
        }
        binding = self._session.io_binding()
        for name in self._inputs & feed.keys():
            binding.bind_cpu_input(name, feed[name])
        binding.bind_output("logits", "cpu")
        for name, empty in self._empty.items():
            if past == 0:
                binding.bind_cpu_input(name, empty)
            elif past < self._length:
                binding.bind_cpu_input(name, self._present[name].numpy()[:, :, :past].copy())
            else:
                binding.bind_ortvalue_input(name, self._present[name])
            binding.bind_output(name.replace("past_key_values.", "present."), self._device)
        self._session.run_with_iobinding(binding, self.options)
        logits, *present = binding.get_outputs()
        out[:] = logits.numpy()[0, [read.position for read in reads]]
        self._present = dict(zip(self._empty, present, strict=True))
        self._length = total


INTERFACES: dict[str, Callable[[Any, str, int], Graph]] = {
    "tuned": TunedGraph,
    "shortlist": ShortlistGraph,
    "plain": PlainGraph,
}


def _untouched_zeros(shape: tuple[int, ...], dtype: type[np.floating]) -> Cache:
    """Zeros, because GPU attention may multiply unused rows by a weight of 0, and NaN survives.

    Only the positions in use take memory. numpy would ask for huge pages, and with those the first
    token makes the whole cache resident.
    """
    memory = mmap.mmap(-1, math.prod(shape) * np.dtype(dtype).itemsize, access=mmap.ACCESS_COPY)
    if hasattr(mmap, "MADV_NOHUGEPAGE"):
        with contextlib.suppress(OSError):  # from a kernel that has no huge pages
            memory.madvise(mmap.MADV_NOHUGEPAGE)
    return np.frombuffer(memory, dtype).reshape(shape)
