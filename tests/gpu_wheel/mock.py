"""The controls and the trace of the mock in nvidia/."""

import ctypes
from contextlib import contextmanager

from tests.gpu_wheel.libraries import MOCK


class Calls(list):
    """Lines of the trace, each split into a kind, a number of bytes, and perhaps a detail."""

    def bytes(self, kind):
        return sum(int(call[1]) for call in self if call[0] == kind)

    def details(self, kind):
        return [" ".join(call[2:]) for call in self if call[0] == kind]


class MockGpu:
    def __init__(self, trace):
        self._library, self._trace = ctypes.CDLL(MOCK), trace
        self._library.mock_trace_to(bytes(trace))
        self.become()

    def become(self, capability=87, memory=8 << 30, captures_fail=False):
        """For sessions that open from now on. The defaults are a sound Orin Nano."""
        ctypes.c_int.in_dll(self._library, "mock_capability").value = capability
        ctypes.c_size_t.in_dll(self._library, "mock_memory").value = memory
        ctypes.c_bool.in_dll(self._library, "mock_captures_fail").value = captures_fail

    def in_use(self):
        return ctypes.c_size_t.in_dll(self._library, "mock_in_use").value

    @contextmanager
    def recorded(self):
        """Gives a list that, after the block, holds the calls that were made in it."""
        calls, start = Calls(), self._trace.stat().st_size
        yield calls
        with self._trace.open() as lines:
            lines.seek(start)
            calls.extend(map(str.split, lines))

    def close(self):
        self._library.mock_trace_to(None)
