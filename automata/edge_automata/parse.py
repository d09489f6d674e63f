"""The parser's state for one text, and the bridge from Python to the kernels that work on it."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from typing import Any, TypeVar

import numpy as np

from edge_automata.errors import GrammarError
from edge_automata.fsm.plan import NEVER
from edge_automata.jit.arrays import Buffer
from edge_automata.jit.dispatch import call_kernel
from edge_automata.kernels import fast_path
from edge_automata.kernels.chart import (
    ChartFull,
    RowMissing,
    allocate_chart,
    copy_chart,
    grow_chart,
)
from edge_automata.kernels.earley import begin
from edge_automata.kernels.layout import FIRST, ROOT_FRAME, ROOT_RULE
from edge_automata.kernels.witness import count_witness_tokens
from edge_automata.limits import LIMITS
from edge_automata.tables.automaton import get_root_cost
from edge_automata.tables.tables import Tables

_Result = TypeVar("_Result")

_SPARE_SYMBOLS = 1 << 20
"""Slack in the length limit of a witness, which is a short completion (see `kernels.witness`)."""


class Parse:
    """An Earley chart over a grammar's tables.

    It has no current position: callers keep the positions that kernels return, starting from
    `layout.FIRST`, the empty text.
    """

    def __init__(self, tables: Tables) -> None:
        self.tables = tables
        self._chart = allocate_chart(tables.token_index.mask_words)
        self._block: Buffer | None = None
        self.run(begin, int(tables.automaton.rules["start"][ROOT_RULE]), ROOT_FRAME)

    def run(self, kernel: Callable[..., _Result], *args: Any) -> _Result:
        """Calls `kernel(automaton, chart, *args)`, growing the chart and retrying when it is full.

        Every call of one kernel must pass the same types: they are not checked.
        """
        while True:
            try:
                return call_kernel(kernel, self.tables.automaton, self._chart, *args)
            except ChartFull as full:
                self._chart = grow_chart(self._chart, *full.args)
                if self._block is not None:
                    self.store_arrays()

    def run_with_rows(self, kernel: Callable[..., _Result], at: int, *args: Any) -> _Result:
        """Calls `kernel(automaton, chart, at, trie, stored, overlay, *args)`.

        If the kernel needs a cached mask (a row of `layout.Rows`) that is missing, computes it and
        retries.
        """
        tables = self.tables
        with tables.lock:
            is_first_miss = True
            while True:
                try:
                    trie = tables.token_index.trie
                    return self.run(kernel, at, trie, tables.stored, tables.overlay, *args)
                except RowMissing:
                    if not (is_first_miss and tables.drop_full_overlay()):
                        start, stop, state, *_ = self._chart.tasks[0].item()
                        tables.add_row(state, start, stop)
                    is_first_miss = False

    def store_arrays(self) -> int:
        """Stores the arrays for the kernels of `fast_path`, and returns the address that they take.

        The address stays valid when the chart grows. Call this again to include new overlay rows.
        """
        if self._block is None:
            self._block = fast_path.allocate_block()
        tables, address = self.tables, self._block.ctypes.data
        self._stored_arrays = fast_path.MatcherArrays(
            tables.automaton, self._chart, tables.token_index.trie, tables.stored, tables.overlay
        )
        call_kernel(fast_path.store_arrays, address, self._stored_arrays)
        return address

    def get_text(self, start: int, end: int) -> bytes:
        """Returns the bytes between two positions."""
        return self._chart.sets["symbol"][start + 1 : end + 1].astype(np.uint8).tobytes()

    def find_witness(self, at: int) -> list[int]:
        """Returns a short list of tokens that completes the answer from position `at`."""
        trie, tokens = self.tables.token_index.trie, []
        size = self.run(count_witness_tokens, at, trie, _get_witness_limit(self.tables))
        if size == NEVER:
            raise GrammarError("the shortest answer is too long to write; lower a minimum")
        for _ in range(size):
            tokens.append(token := int(self._chart.sets["token"][at]))
            at += int(trie.offsets[token + 1] - trie.offsets[token])
        return tokens

    def fork(self) -> Parse:
        other = copy(self)
        other._chart, other._block = copy_chart(self._chart), None
        return other


def count_min_tokens(tables: Tables, max_tokens: int = NEVER) -> int:
    """Returns the number of tokens in one short answer, within which steering always finishes.

    Returns NEVER if that answer has more symbols than `max_tokens` tokens could hold.
    """
    trie = tables.token_index.trie
    limit = min(_get_witness_limit(tables), max_tokens * trie.longest)
    return Parse(tables).run(count_witness_tokens, FIRST, trie, limit)


def _get_witness_limit(tables: Tables) -> int:
    """Returns a length that a witness exceeds only if the tables were tampered with."""
    return 8 * min(get_root_cost(tables.automaton), LIMITS.shortest_answer_bytes) + _SPARE_SYMBOLS
