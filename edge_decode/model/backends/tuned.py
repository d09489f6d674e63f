"""The main backend, for the CPU and CUDA. Its graph's attention updates the KV cache in place."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from edge_decode.model.backends.base import (
    DTYPES,
    MAX_CHUNK_TOKENS,
    ArrayKVStore,
    KVCacheConfig,
    Logits,
    OnnxBackend,
    TokenArray,
    allocate_zeros,
    to_ort_value,
)

CUDA_GRAPH_ID = "gpu_graph_id"
"""The run option that names the CUDA graph to capture or replay."""
_NO_CUDA_GRAPH = "-1"


class TunedBackend(OnnxBackend):
    """Binds one buffer as both past and present, once. A forward pass writes only its new rows."""

    def __init__(self, ort_session: Any, config: KVCacheConfig) -> None:
        super().__init__(ort_session)
        self._run_options.add_run_config_entry(CUDA_GRAPH_ID, _NO_CUDA_GRAPH)
        self._context = config.context
        self._last_position = np.zeros(1, np.int32)
        self._total_length = np.zeros((), np.int32)
        pasts = [value for value in ort_session.get_inputs() if value.name.startswith("past.")]
        _, heads, _, head_size = pasts[0].shape
        shape = (len(pasts), heads, config.context, head_size)
        kv_cache = allocate_zeros(shape, DTYPES[pasts[0].type])
        self.kv_cache = ArrayKVStore(kv_cache) if config.memory == "cpu" else None
        self._buffers = {
            past.name: to_ort_value(zeros[None], config.memory)
            for past, zeros in zip(pasts, kv_cache, strict=True)
        }
        self._binding = self.bind_kv_cache()
        if config.memory != "cpu":
            self._reserve_scratch()

    def forward(self, tokens: TokenArray, past: int, positions: Sequence[int], out: Logits) -> None:
        # Not every provider takes an empty tensor.
        logits = out if positions else np.empty((1, out.shape[1]), np.float32)
        shape = (1, *logits.shape)
        self._binding.bind_output("logits", "cpu", 0, np.float32, shape, logits.ctypes.data)
        self._run(tokens, past, positions or [0])

    def _run(self, tokens: TokenArray, past: int, positions: Sequence[int]) -> None:
        self._total_length[()] = past + len(tokens)
        self._last_position[0] = past + len(tokens) - 1
        logit_positions = np.array(list(positions), np.int64)
        # Binding an input is what copies it to a GPU, so these are bound anew for each pass.
        binding = self._binding
        binding.bind_cpu_input("input_ids", tokens[None])
        binding.bind_cpu_input("logit_positions", logit_positions)
        binding.bind_cpu_input("last_position", self._last_position)
        binding.bind_cpu_input("total_length", self._total_length)
        self._ort_session.run_with_iobinding(binding, self._run_options)

    def bind_kv_cache(self) -> Any:
        """Returns a new `IOBinding` with only the KV cache bound."""
        binding = self._ort_session.io_binding()
        for name, buffer in self._buffers.items():
            binding.bind_ortvalue_input(name, buffer)
            binding.bind_ortvalue_output(name.replace("past.", "present."), buffer)
        return binding

    def _reserve_scratch(self) -> None:
        """Runs the largest forward pass first, so that smaller ones fit in the memory it took.

        The GPU's arena never merges its blocks, so ever larger passes would each add their own.
        """
        count, width = min(MAX_CHUNK_TOKENS, self._context), get_logits_width(self._ort_session)
        logits = np.empty((count, width), np.float32)
        self.forward(np.arange(count) % width, 0, range(count), logits)


class ShortlistBackend(TunedBackend):
    """Runs the `shortlist` interface, which bundles on devices have and export does not write.

    It is a tuned graph with a second LM head for a given list of tokens. The list is left empty.
    """

    def _run(self, tokens: TokenArray, past: int, positions: Sequence[int]) -> None:
        self._binding.bind_cpu_input("whole_rows", np.arange(len(positions)))
        self._binding.bind_cpu_input("shortlist", np.empty(0, np.int64))
        self._binding.bind_output("shortlist_logits", "cpu")
        super()._run(tokens, past, positions)


def get_logits_width(ort_session: Any) -> int:
    return int(next(out.shape[2] for out in ort_session.get_outputs() if out.name == "logits"))
