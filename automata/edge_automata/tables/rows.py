"""Adding rows: ahead of time for the stored tables, or on first need for the overlay."""

from collections import deque
from collections.abc import Sequence
from functools import cached_property
from itertools import chain

import numpy as np

from edge_automata.automaton.symbols import CALL
from edge_automata.automaton.work import pass_time
from edge_automata.kernels.trie import ROOT
from edge_automata.limits import LIMITS
from edge_automata.tables import layout
from edge_automata.tables.chart import doubled
from edge_automata.tables.layout import Automaton, Ints, Records, Rows, read_only
from edge_automata.tables.lexicon import Lexicon
from edge_automata.tables.walker import Walker

_Part = tuple[int, int, int, int, int, int]
_ROOT_NODES = (0, 1)
_INT_BYTES = 4
_ROW_TOKENS = 1_000
"""What the smallest row costs, counted in visits to a token."""


class _Arena:
    """Records that grow at their end. What was handed out before stays valid."""

    def __init__(self, dtype: np.dtype[np.generic]) -> None:
        self._dtype, self._width = dtype, dtype.itemsize // _INT_BYTES
        self.fields: Ints = np.zeros(1024, np.int32)  # numpy is slow to write records
        self.size = 0

    def extend(self, fields: Ints | Sequence[int]) -> int:
        """Returns where the records start."""
        start, self.size = self.size, self.size + len(fields)
        while self.size > len(self.fields):
            self.fields = doubled(self.fields)
        self.fields[start : self.size] = fields
        return start // self._width

    def records(self) -> Records:
        return self.fields[: self.size].view(self._dtype)


class RowBuilder:
    """Rows on top of `stored`, or the stored rows themselves if there are none yet."""

    def __init__(self, automaton: Automaton, lexicon: Lexicon, stored: Rows | None) -> None:
        self._automaton, self._lexicon = automaton, lexicon
        self._stored_pool = np.zeros(0, np.int32) if stored is None else stored.pool
        self._heads = np.zeros(len(automaton.states), np.int32)
        self._rows, self._parts = _Arena(layout.ROW), _Arena(layout.PART)
        self._pool = _Arena(np.dtype(np.int32))
        self._places: dict[bytes, tuple[int, int]] = {}
        self._rows.extend((0, 0, 0, 0))
        self._intern(np.array([ROOT], np.int32).tobytes())
        self.visited_tokens = 0

    @property
    def byte_size(self) -> int:
        return _INT_BYTES * (self._rows.size + self._parts.size + self._pool.size)

    def rows(self) -> Rows:
        """The rows so far. `heads` may come to name later ones, which count as missing."""
        filled = [arena.records() for arena in (self._rows, self._parts, self._pool)]
        return Rows._make(map(read_only, [self._heads, *filled]))

    def add(self, state: int, start: int, stop: int) -> list[_Part]:
        """Works out the row of `state` below the nodes at `start:stop` of the pool."""
        shift = len(self._stored_pool)
        is_stored = start < shift
        nodes = (
            self._stored_pool[start:stop]
            if is_stored
            else self._pool.fields[start - shift : stop - shift]
        )
        found = self._walker.row(state, nodes)
        self.visited_tokens += _ROW_TOKENS + found.visited_tokens
        first_state = self._automaton.rules.item(self._automaton.states.item(state)[0])[0]
        parts = []
        for kind, doubtful, ticks, local, numbers in found.parts:
            reached = layout.DONE if local is None else first_state + local
            parts.append((kind, doubtful, ticks, reached, *self._intern(numbers)))
        if found.whole:
            union = (layout.DENSE, 0, 0, layout.DONE, *self._intern(found.whole))
            self._append(state, layout.WHOLE, [union])
        self._append(state, start, parts)
        return parts

    @cached_property
    def _walker(self) -> Walker:
        return Walker(self._automaton, self._lexicon)

    def _append(self, state: int, nodes: int, parts: list[_Part]) -> None:
        first = self._parts.extend([*chain(*parts)])
        row = (nodes, first, first + len(parts), self._heads.item(state))
        self._heads[state] = self._rows.extend(row)

    def _intern(self, numbers: bytes) -> tuple[int, int]:
        """Where they start and stop in the pool."""
        if numbers not in self._places:
            values = np.frombuffer(numbers, np.int32)
            start = len(self._stored_pool) + self._pool.extend(values)
            self._places[numbers] = start, start + len(values)
        return self._places[numbers]


def stored_rows(automaton: Automaton, lexicon: Lexicon, precompute: bool) -> Rows:
    """The rows that matching can need, breadth first from each rule's start, up to the limits."""
    builder = RowBuilder(automaton, lexicon, None)
    if not precompute:
        return builder.rows()
    states, edges = automaton.states, automaton.edges
    calls = edges[edges["low"] >= CALL]
    returns: dict[int, list[int]] = {}
    for symbol, target in dict.fromkeys(calls[["low", "target"]].tolist()):
        returns.setdefault(symbol - CALL, []).append(target)
    # Only the root's start, and states after an edge, begin a row: callers' rows cover the rest.
    reached = np.zeros(len(states), np.bool_)
    reached[edges["target"]] = reached[automaton.rules["start"][layout.ROOT_RULE]] = True
    wanted = np.flatnonzero(reached & (states["edges"] < states["end"]))
    depths = wanted - automaton.rules["start"][states["rule"][wanted]]
    most = LIMITS.stored_row_tokens // _ROW_TOKENS
    firsts = deque(wanted[depths.argsort(kind="stable")[:most]].tolist())
    onward: deque[tuple[int, int, int]] = deque()
    known = set()
    while (
        (onward or firsts)
        and builder.byte_size < LIMITS.stored_row_bytes
        and builder.visited_tokens < LIMITS.stored_row_tokens
    ):
        pass_time(500)
        state, start, stop = onward.popleft() if onward else (firsts.popleft(), *_ROOT_NODES)
        for kind, *_, first, end in builder.add(state, start, stop):
            if kind == layout.EXITS:
                for target in returns.get(states.item(state)[0], ()):
                    if (target, first) not in known:
                        known.add((target, first))
                        onward.append((target, first, end))
    return builder.rows()
