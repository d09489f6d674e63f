"""The appending interface, whose graph reads the cached rows and gives the next ones."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from edge_decode.graphs.buffers import placed, untouched_zeros
from edge_decode.graphs.protocol import CHUNK, Cache, Logits, Place, Read, Tokens
from edge_devices import onnxruntime
from edge_devices.tensorrt import Shapes

_USUAL_TOKENS = 8  # a step with its draft
_USUAL_CACHED = 512


def input_shapes(context: int, width: int) -> dict[str, Shapes]:
    """All that `AppendingGraph.run` can feed, given the width of a row of the cache."""
    most = min(CHUNK, context)
    return {
        "input_ids": Shapes((1,), (min(_USUAL_TOKENS, most),), (most,)),
        "logit_positions": Shapes((1,), (1,), (most,)),
        "past": Shapes((1, width), (min(_USUAL_CACHED, context), width), (context, width)),
    }


class AppendingGraph:
    """The cache is one float16 buffer of [1 + context, width], and is never copied.

    A pass binds its first rows as an input, and the rows after those as an output. Row 0 stays
    zero and is masked: it keeps the input from being empty.
    """

    few = 0
    cache: Cache | None = None

    def __init__(self, session: Any, place: Place) -> None:
        self.options = onnxruntime().RunOptions()
        self._session = session
        self._binding = session.io_binding()
        self._memory = place.memory
        self._width = next(each.shape[1] for each in session.get_inputs() if each.name == "past")
        zeros = untouched_zeros((1 + place.context, self._width), np.float16)
        self._row_bytes = zeros.strides[0]
        self._buffer = placed(zeros, place.memory)

    def run(self, tokens: Tokens, past: int, reads: Sequence[Read], out: Logits) -> None:
        positions = np.array([read.position for read in reads] or [0], np.int64)
        logits = out if reads else np.empty((1, out.shape[1]), np.float32)
        binding = self._binding
        binding.bind_cpu_input("input_ids", tokens)
        binding.bind_cpu_input("logit_positions", positions)
        binding.bind_input("past", *self._rows(0, 1 + past))
        binding.bind_output("new", *self._rows(1 + past, len(tokens)))
        binding.bind_output("logits", "cpu", 0, np.float32, logits.shape, logits.ctypes.data)
        self._session.run_with_iobinding(binding, self.options)

    def _rows(self, first: int, count: int) -> tuple[Any, ...]:
        """Part of the cache, as `IOBinding` takes it."""
        address = self._buffer.data_ptr() + first * self._row_bytes
        return self._memory, 0, np.float16, (count, self._width), address
