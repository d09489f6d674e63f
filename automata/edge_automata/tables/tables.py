"""A grammar's tables, and its cache of token masks: filled at compile time, or on first use.

One entry of that cache is a *row* (see `kernels.layout.Rows`).
"""

from collections import deque
from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from threading import Lock

import numpy as np

from edge_automata.fsm.compile_budget import poll_interrupt
from edge_automata.fsm.dfa import CALL
from edge_automata.jit.arrays import Ints, Records, read_only
from edge_automata.kernels import layout
from edge_automata.kernels.chart import double_array
from edge_automata.kernels.layout import Automaton, Rows
from edge_automata.kernels.trie import ROOT
from edge_automata.limits import LIMITS
from edge_automata.tables.row_walker import RowWalker
from edge_automata.tables.token_index import TokenIndex

_PartRecord = tuple[int, int, int, int, int, int]
_ROOT_NODES = (0, 1)
_INT_BYTES = 4
_MIN_ROW_COST = 1_000
"""The time that the smallest row takes to compute, in units of one visited token."""


class Tables:
    """One grammar's tables for one vocabulary, shared by all of its matchers and threads.

    The automaton and the stored rows never change. Rows computed later go into `overlay`, which is
    emptied when it grows past `max_overlay_bytes`.
    """

    def __init__(
        self,
        automaton: Automaton,
        stored: Rows,
        token_index: TokenIndex,
        max_overlay_bytes: int = LIMITS.overlay_row_bytes,
    ) -> None:
        self.automaton, self.stored, self.token_index = automaton, stored, token_index
        self._max_overlay_bytes = max_overlay_bytes
        self.lock = Lock()
        """Held while the overlay is read or changed."""
        self._start_overlay()

    def add_row(self, state: int, start: int, stop: int) -> None:
        self._builder.add(state, start, stop)
        self.overlay = self._builder.get_rows()

    def drop_full_overlay(self) -> bool:
        """Empties the overlay if it is full, and returns whether it was.

        Call this at most once per mask, since one row lists the trie nodes that the next starts
        from.
        """
        is_full = self._builder.byte_size > self._max_overlay_bytes
        if is_full:
            self._start_overlay()
        return is_full

    def _start_overlay(self) -> None:
        self._builder = RowBuilder(self.automaton, self.token_index, self.stored)
        self.overlay = self._builder.get_rows()


class _GrowableRecords:
    """An append-only array of records. Views of it stay valid when it grows."""

    def __init__(self, dtype: np.dtype[np.generic]) -> None:
        self._dtype, self._width = dtype, dtype.itemsize // _INT_BYTES
        self.fields: Ints = np.zeros(1024, np.int32)  # numpy is slow to write records
        self.size = 0

    def extend(self, fields: Ints | Sequence[int]) -> int:
        """Appends records, given as flattened fields. Returns the index of the first."""
        start, self.size = self.size, self.size + len(fields)
        while self.size > len(self.fields):
            self.fields = double_array(self.fields)
        self.fields[start : self.size] = fields
        return start // self._width

    def get_records(self) -> Records:
        return self.fields[: self.size].view(self._dtype)


class RowBuilder:
    """Accumulates rows: an overlay on top of `stored`, or the stored rows if that is None."""

    def __init__(self, automaton: Automaton, token_index: TokenIndex, stored: Rows | None) -> None:
        self._automaton, self._token_index = automaton, token_index
        self._stored_pool = np.zeros(0, np.int32) if stored is None else stored.pool
        self._heads = np.zeros(len(automaton.states), np.int32)
        self._rows, self._parts = _GrowableRecords(layout.ROW), _GrowableRecords(layout.PART)
        self._pool = _GrowableRecords(np.dtype(np.int32))
        self._pool_ranges: dict[bytes, tuple[int, int]] = {}
        self._rows.extend((0, 0, 0, 0))
        self._intern(np.array([ROOT], np.int32).tobytes())
        self.visited_tokens = 0

    @property
    def byte_size(self) -> int:
        return _INT_BYTES * (self._rows.size + self._parts.size + self._pool.size)

    def get_rows(self) -> Rows:
        """Returns a snapshot. `heads` is shared, so it may later name rows that this lacks."""
        filled = [arena.get_records() for arena in (self._rows, self._parts, self._pool)]
        return Rows._make(map(read_only, [self._heads, *filled]))

    def add(self, state: int, start: int, stop: int) -> list[_PartRecord]:
        """Computes and adds the row of `state` below the trie nodes in `pool[start:stop]`."""
        shift = len(self._stored_pool)
        is_stored = start < shift
        nodes = (
            self._stored_pool[start:stop]
            if is_stored
            else self._pool.fields[start - shift : stop - shift]
        )
        found = self._walker.compute_row(state, nodes)
        self.visited_tokens += _MIN_ROW_COST + found.visited_tokens
        first_state = self._automaton.rules.item(self._automaton.states.item(state)[0])[0]
        parts = []
        for kind, uncertain, ticks, local, numbers in found.parts:
            reached = layout.DONE if local is None else first_state + local
            parts.append((kind, uncertain, ticks, reached, *self._intern(numbers)))
        if found.union:
            union_part = (layout.DENSE, 0, 0, layout.DONE, *self._intern(found.union))
            self._append(state, layout.UNION_ROW, [union_part])
        self._append(state, start, parts)
        return parts

    @cached_property
    def _walker(self) -> RowWalker:
        return RowWalker(self._automaton, self._token_index)

    def _append(self, state: int, nodes: int, parts: list[_PartRecord]) -> None:
        first = self._parts.extend([*chain(*parts)])
        row = (nodes, first, first + len(parts), self._heads.item(state))
        self._heads[state] = self._rows.extend(row)

    def _intern(self, numbers: bytes) -> tuple[int, int]:
        """Adds int32 values to the pool unless it has them. Returns their start and stop."""
        if numbers not in self._pool_ranges:
            values = np.frombuffer(numbers, np.int32)
            start = len(self._stored_pool) + self._pool.extend(values)
            self._pool_ranges[numbers] = start, start + len(values)
        return self._pool_ranges[numbers]


def build_stored_rows(automaton: Automaton, token_index: TokenIndex, precompute: bool) -> Rows:
    """Precomputes rows, breadth first from each rule's start, until a limit is reached.

    Without `precompute` there are none, and all are computed on first use.
    """
    builder = RowBuilder(automaton, token_index, None)
    if not precompute:
        return builder.get_rows()
    states, edges = automaton.states, automaton.edges
    calls = edges[edges["low"] >= CALL]
    returns: dict[int, list[int]] = {}
    for symbol, target in dict.fromkeys(calls[["low", "target"]].tolist()):
        returns.setdefault(symbol - CALL, []).append(target)
    # Other rules' start states need no row, since their callers' rows cover them.
    reached = np.zeros(len(states), np.bool_)
    reached[edges["target"]] = reached[automaton.rules["start"][layout.ROOT_RULE]] = True
    wanted = np.flatnonzero(reached & (states["edges"] < states["end"]))
    depths = wanted - automaton.rules["start"][states["rule"][wanted]]
    max_rows = LIMITS.stored_row_tokens // _MIN_ROW_COST
    from_root = deque(wanted[depths.argsort(kind="stable")[:max_rows]].tolist())
    from_exits: deque[tuple[int, int, int]] = deque()
    known = set()
    while (
        (from_exits or from_root)
        and builder.byte_size < LIMITS.stored_row_bytes
        and builder.visited_tokens < LIMITS.stored_row_tokens
    ):
        poll_interrupt(500)
        state, start, stop = (
            from_exits.popleft() if from_exits else (from_root.popleft(), *_ROOT_NODES)
        )
        for kind, *_, first, end in builder.add(state, start, stop):
            if kind == layout.EXITS:
                for target in returns.get(states.item(state)[0], ()):
                    if (target, first) not in known:
                        known.add((target, first))
                        from_exits.append((target, first, end))
    return builder.get_rows()
