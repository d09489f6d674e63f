"""The backend for TensorRT, whose graph reads the KV cache and outputs only the new rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from edge_decode.model.backends.base import (
    MAX_CHUNK_TOKENS,
    KVCacheConfig,
    Logits,
    OnnxBackend,
    TokenArray,
    allocate_zeros,
    to_ort_value,
)
from edge_devices.tensorrt import ShapeRange

_TYPICAL_TOKENS = 8  # a decode step with its draft
_TYPICAL_PAST = 512


def get_input_shapes(context: int, row_width: int) -> dict[str, ShapeRange]:
    """Returns the range of shapes that `AppendingBackend` may bind to each input of the graph."""
    max_tokens = min(MAX_CHUNK_TOKENS, context)
    typical_past = min(_TYPICAL_PAST, context)
    return {
        "input_ids": ShapeRange((1,), (min(_TYPICAL_TOKENS, max_tokens),), (max_tokens,)),
        "logit_positions": ShapeRange((1,), (1,), (max_tokens,)),
        "past": ShapeRange((1, row_width), (typical_past, row_width), (context, row_width)),
    }


class AppendingBackend(OnnxBackend):
    """Keeps the KV cache in one float16 buffer of [1 + context, row width], which is never copied.

    A forward pass binds the cached rows as an input, and the rows after them as an output. Row 0
    stays zero and is masked: it keeps the input from being empty.
    """

    def __init__(self, ort_session: Any, config: KVCacheConfig) -> None:
        super().__init__(ort_session)
        self._binding = ort_session.io_binding()
        self._memory = config.memory
        self._row_width = next(it.shape[1] for it in ort_session.get_inputs() if it.name == "past")
        zeros = allocate_zeros((1 + config.context, self._row_width), np.float16)
        self._row_bytes = zeros.strides[0]
        self._buffer = to_ort_value(zeros, config.memory)

    def forward(self, tokens: TokenArray, past: int, positions: Sequence[int], out: Logits) -> None:
        # The graph needs at least one logit position.
        logit_positions = np.array(list(positions) or [0], np.int64)
        logits = out if positions else np.empty((1, out.shape[1]), np.float32)
        binding = self._binding
        binding.bind_cpu_input("input_ids", tokens)
        binding.bind_cpu_input("logit_positions", logit_positions)
        binding.bind_input("past", *self._locate_rows(0, 1 + past))
        binding.bind_output("new", *self._locate_rows(1 + past, len(tokens)))
        binding.bind_output("logits", "cpu", 0, np.float32, logits.shape, logits.ctypes.data)
        self._ort_session.run_with_iobinding(binding, self._run_options)

    def _locate_rows(self, first: int, count: int) -> tuple[Any, ...]:
        """Returns the arguments with which `IOBinding` binds these rows of the KV cache."""
        address = self._buffer.data_ptr() + first * self._row_bytes
        return self._memory, 0, np.float16, (count, self._row_width), address
