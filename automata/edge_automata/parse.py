"""A chart over a grammar's tables, and the calls from Python into the kernels that work on it."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from typing import Any, TypeVar

import numpy as np

from edge_automata.automaton.plan import NEVER
from edge_automata.automaton.scratch import Lanes, call
from edge_automata.errors import GrammarError
from edge_automata.kernels import pinned
from edge_automata.kernels.earley import begin
from edge_automata.kernels.jit import ChartFull, RowMissing
from edge_automata.kernels.witness import witness_tokens
from edge_automata.limits import LIMITS
from edge_automata.tables.automaton import root_cost
from edge_automata.tables.chart import copied, grown, new_chart
from edge_automata.tables.layout import FIRST, ROOT_RULE, TOP
from edge_automata.tables.tables import Tables

_Result = TypeVar("_Result")

_SPARE_SYMBOLS = 1 << 20


class Parse:
    """Callers keep the positions. Position `layout.FIRST` is the empty text."""

    def __init__(self, tables: Tables) -> None:
        self.tables = tables
        self._chart = new_chart(tables.lexicon.mask_words)
        self._block: Lanes | None = None
        self.run(begin, int(tables.automaton.rules["start"][ROOT_RULE]), TOP)

    def run(self, kernel: Callable[..., _Result], *args: Any) -> _Result:
        """Calls `kernel(automaton, chart, *args)`, and again with a larger chart if it asks.

        Every call of one kernel must give it the same types: they are not checked.
        """
        while True:
            try:
                return call(kernel, self.tables.automaton, self._chart, *args)
            except ChartFull as full:
                self._chart = grown(self._chart, *full.args)
                if self._block is not None:
                    self.pin()

    def run_with_rows(self, kernel: Callable[..., _Result], at: int, *args: Any) -> _Result:
        """As `run`, with `at, trie, stored, overlay` before `args`; adds the rows it asks for."""
        tables = self.tables
        with tables.lock:
            is_first_miss = True
            while True:
                try:
                    trie = tables.lexicon.trie
                    return self.run(kernel, at, trie, tables.stored, tables.overlay, *args)
                except RowMissing:
                    if not (is_first_miss and tables.drop_full_overlay()):
                        start, stop, state, *_ = self._chart.tasks[0].item()
                        tables.add_row(state, start, stop)
                    is_first_miss = False

    def pin(self) -> int:
        """The address that the kernels of `pinned` take. It follows the chart as that grows.

        Rows that were added to the overlay since are seen after the next call.
        """
        if self._block is None:
            self._block = pinned.new_block()
        tables, address = self.tables, self._block.ctypes.data
        self._pinned = pinned.Arrays(
            tables.automaton, self._chart, tables.lexicon.trie, tables.stored, tables.overlay
        )
        call(pinned.pin, address, self._pinned)
        return address

    def text(self, start: int, end: int) -> bytes:
        """The bytes between two positions."""
        return self._chart.marks["symbol"][start + 1 : end + 1].astype(np.uint8).tobytes()

    def witness(self, at: int) -> list[int]:
        """The tokens of a short way to finish from a position. Raises GrammarError if none is."""
        trie, tokens = self.tables.lexicon.trie, []
        size = self.run(witness_tokens, at, trie, _witness_limit(self.tables))
        if size == NEVER:
            raise GrammarError("no answer is short enough to spell; lower a minimum")
        for _ in range(size):
            tokens.append(token := int(self._chart.marks["token"][at]))
            at += int(trie.offsets[token + 1] - trie.offsets[token])
        return tokens

    def fork(self) -> Parse:
        other = copy(self)
        other._chart, other._block = copied(self._chart), None
        return other


def min_tokens(tables: Tables, room: int = NEVER) -> int:
    """The length of the first witness, or NEVER once it has more symbols than `room` tokens can."""
    trie = tables.lexicon.trie
    limit = min(_witness_limit(tables), room * trie.longest)
    return Parse(tables).run(witness_tokens, FIRST, trie, limit)


def _witness_limit(tables: Tables) -> int:
    """The plans' cost is an estimate, but a witness this far past it comes of altered tables."""
    return 8 * min(root_cost(tables.automaton), LIMITS.shortest_answer_bytes) + _SPARE_SYMBOLS
