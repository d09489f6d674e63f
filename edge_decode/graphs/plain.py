"""The plain and stepwise interfaces, which are optimum's."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from edge_decode.graphs.buffers import DTYPES
from edge_decode.graphs.protocol import Cache, Logits, Place, Read, Tokens
from edge_devices import onnxruntime


class PlainGraph:
    """optimum's graph. Each pass returns a longer copy of the cache, which stays on the device."""

    few = 0
    cache: Cache | None = None

    def __init__(self, session: Any, place: Place) -> None:
        self.options = onnxruntime().RunOptions()
        self._session = session
        self._memory = place.memory
        self._inputs = {value.name for value in session.get_inputs()}
        self._positions = np.arange(place.context, dtype=np.int64)[None]
        self._ones = np.ones((1, place.context), np.int64)
        self._empty = {
            value.name: np.zeros((1, value.shape[1], 0, value.shape[3]), DTYPES[value.type])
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
            binding.bind_output(name.replace("past_key_values.", "present."), self._memory)
        self._session.run_with_iobinding(binding, self.options)
        logits, *present = binding.get_outputs()
        out[:] = logits.numpy()[0, [read.position for read in reads]]
        self._present = dict(zip(self._empty, present, strict=True))
        self._length = total


class StepwiseGraph(PlainGraph):
    """A plain graph that takes several tokens only while its cache is empty."""

    def run(self, tokens: Tokens, past: int, reads: Sequence[Read], out: Logits) -> None:
        if past == 0:
            super().run(tokens, past, reads, out)
            return
        rows = {read.position: out[row : row + 1] for row, read in enumerate(reads)}
        for at in range(len(tokens)):
            row = rows.get(at, out[:0])
            super().run(tokens[at : at + 1], past + at, [Read(0)] * len(row), row)
