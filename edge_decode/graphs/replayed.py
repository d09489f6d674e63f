"""A tuned graph whose short passes are CUDA graphs: recorded once, then replayed in one launch.

A replay repeats the recorded shapes, addresses and CPU-side inputs. So a pass is padded to one of a
few lengths, each with buffers of its own, and `total_length`, which the CPU reads, is always the
whole context: attention finds the true length in `last_position`, on the device. Padding follows
the real tokens, so it cannot reach them, and the next pass overwrites its rows of the cache.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from edge_decode.graphs.buffers import placed
from edge_decode.graphs.own_thread import OwnThread
from edge_decode.graphs.protocol import Logits, Place, Read, Tokens
from edge_decode.graphs.tuned import GRAPH_ID, TunedGraph, logits_width
from edge_devices import ProviderError, onnxruntime
from edge_devices.runtime import gist

LENGTHS = (1, 2, 4, 8, 16)
"""A step, or one with forced text and a draft. In a longer pass, launches matter less."""

_TRIAL_PAST = 3
_TOLERANCE = 0.1  # of the logits' spread. Rounding gives a hundredth, and a stale input about one


class RecordingError(ProviderError):
    """CUDA graphs do not work here, though plain passes may."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"CUDA graphs are off, since recording one failed ({cause}). A profile with "
            "enable_cuda_graph = false does not try."
        )


class ReplayedGraph:
    few = 0

    def __init__(self, session: Any, place: Place) -> None:
        self._tuned = TunedGraph(session, place)
        self.cache, self.options = self._tuned.cache, self._tuned.options
        self._context = place.context
        self._recordings = [
            _Recording(session, self._tuned.bound_cache(), place, length)
            for length in LENGTHS
            if _TRIAL_PAST + length < place.context
        ]
        # ONNX Runtime keeps recordings by thread, and never frees those of one that has ended.
        self._thread = OwnThread("edge-decode-gpu")
        try:
            for recording in self._recordings:
                self._thread.run(partial(self._record, recording))
        except RuntimeError as error:
            raise RecordingError(gist(str(error))) from error

    def run(self, tokens: Tokens, past: int, reads: Sequence[Read], out: Logits) -> None:
        fitting = (r for r in self._recordings if len(tokens) <= r.length <= self._context - past)
        self._thread.run(partial(next(fitting, self._tuned).run, tokens, past, reads, out))

    def _record(self, recording: "_Recording") -> None:
        """The first pass records. A second, on other tokens and places, must match a plain one."""
        tokens = np.arange(_TRIAL_PAST + recording.length) % recording.width
        reads = [Read(position) for position in range(recording.length)]
        expected, replayed = np.empty((2, recording.length, recording.width), np.float32)
        recording.run(tokens[: recording.length], 0, [], replayed[:0])
        self._tuned.run(tokens[:_TRIAL_PAST], 0, [], expected[:0])
        recording.run(tokens[_TRIAL_PAST:], _TRIAL_PAST, reads, replayed)
        self._tuned.run(tokens[_TRIAL_PAST:], _TRIAL_PAST, reads, expected)
        if not (replayed - expected).std() <= _TOLERANCE * expected.std():  # NaN fails too
            raise RecordingError(f"its replay of {recording.length} tokens gave other logits")


class _Recording:
    """A pass of exactly `length` tokens, which computes as many rows of logits."""

    def __init__(self, session: Any, binding: Any, place: Place, length: int) -> None:
        self.length = length
        self.width = logits_width(session)
        self._session, self._binding, self._memory = session, binding, place.memory
        self._options = onnxruntime().RunOptions()
        self._options.add_run_config_entry(GRAPH_ID, str(length))
        self._ids = placed(np.zeros((1, length), np.int64), place.memory)
        self._positions = placed(np.zeros(length, np.int64), place.memory)
        self._last = placed(np.zeros(1, np.int32), place.memory)
        self._total = placed(np.array(place.context, np.int32), "cpu")
        self._logits = placed(np.zeros((1, length, self.width), np.float32), place.memory)
        self._window = session.io_binding()  # never run: it is the way to copy part of a tensor
        binding.bind_ortvalue_input("input_ids", self._ids)
        binding.bind_ortvalue_input("logit_positions", self._positions)
        binding.bind_ortvalue_input("last_position", self._last)
        binding.bind_ortvalue_input("total_length", self._total)
        binding.bind_ortvalue_output("logits", self._logits)

    def run(self, tokens: Tokens, past: int, reads: Sequence[Read], out: Logits) -> None:
        positions = np.array([read.position for read in reads], np.int64)
        self._ids.update_inplace(np.resize(tokens, (1, self.length)))
        self._positions.update_inplace(np.resize(positions, self.length))
        self._last.update_inplace(np.array([past + self.length - 1], np.int32))
        self._session.run_with_iobinding(self._binding, self._options)
        if reads:
            address = self._logits.data_ptr()
            self._window.bind_output("logits", self._memory, 0, np.float32, out.shape, address)
            out[:] = self._window.copy_outputs_to_cpu()[0]
