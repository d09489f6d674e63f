"""The backends for graphs in optimum's layout, with `past_key_values.*` and `present.*`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from edge_decode.model.backends.base import DTYPES, KVCacheConfig, Logits, OnnxBackend, TokenArray


class PlainBackend(OnnxBackend):
    """Each forward pass outputs a longer copy of the KV cache, which stays on the device."""

    def __init__(self, ort_session: Any, config: KVCacheConfig) -> None:
        super().__init__(ort_session)
        self._memory = config.memory
        self._input_names = {value.name for value in ort_session.get_inputs()}
        self._position_ids = np.arange(config.context, dtype=np.int64)[None]
        self._attention_mask = np.ones((1, config.context), np.int64)
        self._empty_past = {
            value.name: np.zeros((1, value.shape[1], 0, value.shape[3]), DTYPES[value.type])
            for value in ort_session.get_inputs()
            if value.name.startswith("past_key_values.")
        }
        self._present: dict[str, Any] = {}  # OrtValues of [1, KV heads, self._length, head size]
        self._length = 0

    def forward(self, tokens: TokenArray, past: int, positions: Sequence[int], out: Logits) -> None:
        total = past + len(tokens)
        feed = {
            "input_ids": tokens[None],
            "attention_mask": self._attention_mask[:, :total],
            "position_ids": self._position_ids[:, past:total],
        }
        binding = self._ort_session.io_binding()
        for name in self._input_names & feed.keys():
            binding.bind_cpu_input(name, feed[name])
        binding.bind_output("logits", "cpu")
        for name, empty in self._empty_past.items():
            if past == 0:
                binding.bind_cpu_input(name, empty)
            elif past < self._length:
                binding.bind_cpu_input(name, self._present[name].numpy()[:, :, :past].copy())
            else:
                binding.bind_ortvalue_input(name, self._present[name])
            binding.bind_output(name.replace("past_key_values.", "present."), self._memory)
        self._ort_session.run_with_iobinding(binding, self._run_options)
        logits, *present = binding.get_outputs()
        out[:] = logits.numpy()[0, list(positions)]
        self._present = dict(zip(self._empty_past, present, strict=True))
        self._length = total


class StepwiseBackend(PlainBackend):
    """Runs one token at a time after the prefill, for a graph that accepts no more than that."""

    def forward(self, tokens: TokenArray, past: int, positions: Sequence[int], out: Logits) -> None:
        if past == 0:
            super().forward(tokens, past, positions, out)
            return
        rows = {position: out[row : row + 1] for row, position in enumerate(positions)}
        for index in range(len(tokens)):
            row = rows.get(index, out[:0])
            super().forward(tokens[index : index + 1], past + index, [0] * len(row), row)
