"""A backend whose short forward passes are CUDA graphs: captured once, replayed in one launch.

A replay repeats the captured shapes, addresses and CPU-side inputs. So a pass is padded to one of a
few lengths, each with buffers of its own, and `total_length`, which the CPU reads, is always the
whole context: attention finds the true length in `last_position`, on the device. Padding follows
the real tokens, so it cannot affect them, and the next pass overwrites its rows of the KV cache.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from edge_decode.model.backends.base import KVCacheConfig, Logits, TokenArray, to_ort_value
from edge_decode.model.backends.dedicated_thread import DedicatedThread
from edge_decode.model.backends.tuned import CUDA_GRAPH_ID, TunedBackend, get_logits_width
from edge_devices import ProviderError, import_onnxruntime
from edge_devices.errors import extract_cause

CAPTURE_LENGTHS = (1, 2, 4, 8, 16)
"""Enough for a decode step with forced text and a draft. In a longer pass, launches matter less."""

_CHECK_PAST = 3  # the cached positions before the replay that checks a capture
_TOLERANCE = 0.1
"""The most error in a replay, as a share of the logits' standard deviation. Rounding gives about
0.01, and an input that was frozen at the capture about 1."""


class CaptureError(ProviderError):
    """CUDA graphs do not work here. The model may still run on the GPU without them."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"CUDA graphs are off, since capturing one failed ({cause}). Set "
            "enable_cuda_graph = false in the profile to skip the attempt."
        )


class CudaGraphBackend:
    """Replays the shortest CUDA graph that fits a forward pass, or else runs the pass eagerly."""

    def __init__(self, ort_session: Any, config: KVCacheConfig) -> None:
        self._eager = TunedBackend(ort_session, config)
        self.kv_cache = self._eager.kv_cache
        self._context = config.context
        self._graphs = [
            _CudaGraph(ort_session, self._eager.bind_kv_cache(), config, length)
            for length in CAPTURE_LENGTHS
            if _CHECK_PAST + length < config.context
        ]
        # ONNX Runtime keeps CUDA graphs by thread, and never frees those of a thread that ended.
        self._thread = DedicatedThread("edge-decode-gpu")
        try:
            for graph in self._graphs:
                self._thread.run(partial(self._capture, graph))
        except RuntimeError as error:
            raise CaptureError(extract_cause(str(error))) from error

    @property
    def halted(self) -> bool:
        """Only an eager pass can be halted. A replay is short."""
        return self._eager.halted

    @halted.setter
    def halted(self, halted: bool) -> None:
        self._eager.halted = halted

    def forward(self, tokens: TokenArray, past: int, positions: Sequence[int], out: Logits) -> None:
        fitting = (it for it in self._graphs if len(tokens) <= it.length <= self._context - past)
        self._thread.run(partial(next(fitting, self._eager).forward, tokens, past, positions, out))

    def _capture(self, graph: "_CudaGraph") -> None:
        """Captures a graph by running it, then checks a replay on other inputs against eager."""
        tokens = np.arange(_CHECK_PAST + graph.length) % graph.width
        positions = range(graph.length)
        expected, replayed = np.empty((2, graph.length, graph.width), np.float32)
        graph.forward(tokens[: graph.length], 0, [], replayed[:0])
        self._eager.forward(tokens[:_CHECK_PAST], 0, [], expected[:0])
        graph.forward(tokens[_CHECK_PAST:], _CHECK_PAST, positions, replayed)
        self._eager.forward(tokens[_CHECK_PAST:], _CHECK_PAST, positions, expected)
        if not (replayed - expected).std() <= _TOLERANCE * expected.std():  # NaN fails too
            raise CaptureError(f"its replay of {graph.length} tokens gave wrong logits")


class _CudaGraph:
    """A forward pass of exactly `length` tokens and logit positions, with its static buffers."""

    def __init__(self, ort_session: Any, binding: Any, config: KVCacheConfig, length: int) -> None:
        self.length = length
        self.width = get_logits_width(ort_session)
        self._ort_session, self._binding, self._memory = ort_session, binding, config.memory
        self._run_options = import_onnxruntime().RunOptions()
        self._run_options.add_run_config_entry(CUDA_GRAPH_ID, str(length))
        self._input_ids = to_ort_value(np.zeros((1, length), np.int64), config.memory)
        self._logit_positions = to_ort_value(np.zeros(length, np.int64), config.memory)
        self._last_position = to_ort_value(np.zeros(1, np.int32), config.memory)
        self._total_length = to_ort_value(np.array(config.context, np.int32), "cpu")
        self._logits = to_ort_value(np.zeros((1, length, self.width), np.float32), config.memory)
        # This binding is never run. It is the only way to copy part of a tensor to the host.
        self._download = ort_session.io_binding()
        binding.bind_ortvalue_input("input_ids", self._input_ids)
        binding.bind_ortvalue_input("logit_positions", self._logit_positions)
        binding.bind_ortvalue_input("last_position", self._last_position)
        binding.bind_ortvalue_input("total_length", self._total_length)
        binding.bind_ortvalue_output("logits", self._logits)

    def forward(self, tokens: TokenArray, past: int, positions: Sequence[int], out: Logits) -> None:
        logit_positions = np.array(list(positions), np.int64)
        self._input_ids.update_inplace(np.resize(tokens, (1, self.length)))
        self._logit_positions.update_inplace(np.resize(logit_positions, self.length))
        self._last_position.update_inplace(np.array([past + self.length - 1], np.int32))
        self._ort_session.run_with_iobinding(self._binding, self._run_options)
        if positions:
            address = self._logits.data_ptr()
            self._download.bind_output("logits", self._memory, 0, np.float32, out.shape, address)
            out[:] = self._download.copy_outputs_to_cpu()[0]
