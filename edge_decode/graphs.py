"""One forward pass, for each interface that a decoder graph may have. Each owns its KV cache."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from edge_devices import onnxruntime

Tokens = NDArray[np.int64]
Logits = NDArray[np.float32]

_DTYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}


class Graph(Protocol):
    def run(self, tokens: Tokens, past: int, out: Logits) -> None:
        """Continue the first `past` cached positions with `tokens`, dropping any later ones.

        `out` is C-contiguous [rows, width], and gets the logits after the last `rows` tokens.
        """


class TunedGraph:
    """Past and present are one buffer, allocated and bound once. A pass writes only new rows."""

    def __init__(self, session: Any, device: str, context: int) -> None:
        self._session = session
        self._binding = session.io_binding()
        self._positions = np.arange(context, dtype=np.int64)
        self._last = np.zeros(1, np.int32)
        self._total = np.zeros((), np.int32)
        self._cache = []  # OrtValues of [1, kv heads, context, head size], which must stay alive
        for name, zeros in _empty_cache(session, "past.", context).items():
            buffer = onnxruntime().OrtValue.ortvalue_from_numpy(zeros, device, 0)
            self._binding.bind_ortvalue_input(name, buffer)
            self._binding.bind_ortvalue_output(name.replace("past.", "present."), buffer)
            self._cache.append(buffer)

    def run(self, tokens: Tokens, past: int, out: Logits) -> None:
        count = len(tokens)
        self._total[()] = past + count
        self._last[0] = past + count - 1
        # Binding an input is what copies it to a GPU, so these are bound anew for each pass.
        binding = self._binding
        binding.bind_cpu_input("input_ids", tokens[None])
        binding.bind_cpu_input("logit_positions", self._positions[count - len(out) : count])
        binding.bind_cpu_input("last_position", self._last)
        binding.bind_cpu_input("total_length", self._total)
        binding.bind_output("logits", "cpu", 0, np.float32, (1, *out.shape), out.ctypes.data)
        self._session.run_with_iobinding(binding)


class PlainGraph:
    """optimum's graph. Each pass returns a longer copy of the cache, which stays on the device."""

    def __init__(self, session: Any, device: str, context: int) -> None:
        self._session = session
        self._device = device
        self._inputs = {value.name for value in session.get_inputs()}
        self._positions = np.arange(context, dtype=np.int64)[None]
        self._ones = np.ones((1, context), np.int64)
        self._empty = _empty_cache(session, "past_key_values.", 0)
        self._cache: dict[str, Any] = {}  # OrtValues of [1, kv heads, self._length, head size]
        self._length = 0

    def run(self, tokens: Tokens, past: int, out: Logits) -> None:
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
                binding.bind_cpu_input(name, self._cache[name].numpy()[:, :, :past].copy())
            else:
                binding.bind_ortvalue_input(name, self._cache[name])
            binding.bind_output(name.replace("past_key_values.", "present."), self._device)
        self._session.run_with_iobinding(binding)
        logits, *present = binding.get_outputs()
        out[:] = logits.numpy()[0, -len(out) :]
        self._cache = dict(zip(self._empty, present, strict=True))
        self._length = total


INTERFACES: dict[str, Callable[[Any, str, int], Graph]] = {"tuned": TunedGraph, "plain": PlainGraph}


def _empty_cache(session: Any, prefix: str, length: int) -> dict[str, NDArray[Any]]:
    """Zeros, because GPU attention may multiply unused rows by a weight of 0, and NaN survives."""
    return {
        value.name: np.zeros((1, value.shape[1], length, value.shape[3]), _DTYPES[value.type])
        for value in session.get_inputs()
        if value.name.startswith(prefix)
    }
