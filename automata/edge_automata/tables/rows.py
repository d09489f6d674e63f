"""Adding rows: ahead of time for the stored tables, or on first need for the overlay."""

from collections import deque
from collections.abc import Sequence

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


class _Arena:
    """An array that grows at its end. What was handed out before stays valid."""

    def __init__(self, dtype: np.dtype[np.generic]) -> None:
        self.array: Records = np.zeros(256, dtype)
        self.size = 0

    def extend(self, values: Records | Sequence[tuple[int, ...]]) -> int:
        """Returns where the values start."""
        start, self.size = self.size, self.size + len(values)
        while self.size > len(self.array):
            self.array = doubled(self.array)
        self.array[start : self.size] = values
        return start


class RowBuilder:
    """Rows on top of `stored`, or the stored rows themselves if there are none yet."""

    def __init__(self, automaton: Automaton, lexicon: Lexicon, stored: Rows | None) -> None:
        self._automaton = automaton
        self._walker = Walker(automaton, lexicon)
        self._stored_pool = np.zeros(0, np.int32) if stored is None else stored.pool
        self._heads = np.zeros(len(automaton.states), np.int32)
        self._rows, self._parts = _Arena(layout.ROW), _Arena(layout.PART)
        self._pool = _Arena(np.dtype(np.int32))
        self._places: dict[bytes, int] = {}
        self._rows.extend([(0, 0, 0, 0)])
        self._intern(np.array([ROOT], np.int32))
        self.visited_tokens = 0

    @property
    def byte_size(self) -> int:
        return sum(a.size * a.array.itemsize for a in (self._rows, self._parts, self._pool))

    def rows(self) -> Rows:
        """Valid until the next `add`."""
        filled = [arena.array[: arena.size] for arena in (self._rows, self._parts, self._pool)]
        return Rows._make(map(read_only, [self._heads, *filled]))

    def add(self, state: int, start: int, stop: int) -> list[_Part]:
        """Works out the row of `state` below the nodes at `start:stop` of the pool."""
        shift = len(self._stored_pool)
        is_stored = start < shift
        nodes = (
            self._stored_pool[start:stop]
            if is_stored
            else self._pool.array[start - shift : stop - shift]
        )
        found = self._walker.row(state, nodes)
        self.visited_tokens += found.visited_tokens
        first_state = int(self._automaton.rules["start"][self._automaton.states["rule"][state]])
        parts = []
        for kind, doubtful, ticks, local, numbers in found.parts:
            place = self._intern(numbers)
            reached = layout.DONE if local is None else first_state + local
            parts.append((kind, doubtful, ticks, reached, place, place + len(numbers)))
        first = self._parts.extend(parts)
        row = (start, first, first + len(parts), int(self._heads[state]))
        self._heads[state] = self._rows.extend([row])
        return parts

    def _intern(self, numbers: Ints) -> int:
        key = numbers.tobytes()
        if key not in self._places:
            self._places[key] = len(self._stored_pool) + self._pool.extend(numbers)
        return self._places[key]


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
    firsts = deque(wanted[depths.argsort(kind="stable")].tolist())
    onward: deque[tuple[int, int, int]] = deque()
    known = set()
    while (
        (onward or firsts)
        and builder.byte_size < LIMITS.stored_row_bytes
        and builder.visited_tokens < LIMITS.stored_row_tokens
    ):
        pass_time(1_000)
        state, start, stop = onward.popleft() if onward else (firsts.popleft(), *_ROOT_NODES)
        for kind, *_, first, end in builder.add(state, start, stop):
            if kind == layout.EXITS:
                for target in returns.get(states["rule"][state], ()):
                    if (target, first) not in known:
                        known.add((target, first))
                        onward.append((target, first, end))
    return builder.rows()
