"""The tuned and shortlist interfaces, whose attention writes into the cache in place."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from edge_decode.graphs.buffers import DTYPES, placed, untouched_zeros
from edge_decode.graphs.protocol import CHUNK, Logits, Place, Read, Tokens
from edge_devices import onnxruntime

GRAPH_ID = "gpu_graph_id"
"""The run option that names the CUDA graph to record or replay."""
_UNRECORDED = "-1"


class TunedGraph:
    """Past and present are one buffer, allocated and bound once. A pass writes only new rows.

    On the CPU a single token or read is doubled. It would take other kernels, which round
    differently, and a token's logits would then depend on how the text was cut into passes.
    """

    few = 0

    def __init__(self, session: Any, place: Place) -> None:
        self.options = onnxruntime().RunOptions()
        self.options.add_run_config_entry(GRAPH_ID, _UNRECORDED)
        self._session = session
        self._context = place.context
        self._least = 2 if place.memory == "cpu" else 1
        self._last = np.zeros(1, np.int32)
        self._total = np.zeros((), np.int32)
        pasts = [value for value in session.get_inputs() if value.name.startswith("past.")]
        _, heads, _, size = pasts[0].shape
        cache = untouched_zeros((len(pasts), heads, place.context, size), DTYPES[pasts[0].type])
        self.cache = cache if place.memory == "cpu" else None
        self._buffers = {
            past.name: placed(zeros[None], place.memory)
            for past, zeros in zip(pasts, cache, strict=True)
        }
        self._binding = self.bound_cache()
        if place.memory != "cpu":
            self._reserve_scratch()

    def _reserve_scratch(self) -> None:
        """Runs the largest pass first, so that smaller ones fit in the memory that it took.

        The GPU's arena never merges its blocks, so ever larger passes would each add their own.
        """
        count, width = min(CHUNK, self._context), logits_width(self._session)
        reads = [Read(position) for position in range(count)]
        self.run(np.arange(count) % width, 0, reads, np.empty((count, width), np.float32))

    def bound_cache(self) -> Any:
        """A new `IOBinding`, with nothing bound but the cache."""
        binding = self._session.io_binding()
        for name, buffer in self._buffers.items():
            binding.bind_ortvalue_input(name, buffer)
            binding.bind_ortvalue_output(name.replace("past.", "present."), buffer)
        return binding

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


def logits_width(session: Any) -> int:
    return int(next(out.shape[2] for out in session.get_outputs() if out.name == "logits"))
