"""Deterministic automata over integer symbols, and how a kernel reads and writes one."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, chain, pairwise
from typing import Any, NamedTuple

import numpy as np

from edge_automata.automaton.scratch import NONE, Lanes, OutOfRoom, call, fill, new_lanes
from edge_automata.automaton.symbols import CALL, TOKEN
from edge_automata.automaton.work import Work, pass_time
from edge_automata.kernels.jit import inlined, inner
from edge_automata.tables.layout import EDGE, Ints, Records

Edge = tuple[int, int, int, int]
"""Symbols `low` to `high` lead to `target` and add `tick` (0 or 1) to the rule's counter."""

_LEAST_ROOM = 512


class Packed(NamedTuple):
    starts: Ints  # the edges of state s are `edges[starts[s]:starts[s + 1]]`
    edges: Records
    finals: Ints


@dataclass(frozen=True, eq=False)
class Dfa:
    """State 0 starts. A state's edges are sorted and disjoint; a token or call has one alone."""

    packed: Packed

    @staticmethod
    def from_lists(edges: Sequence[Sequence[Edge]], finals: Sequence[bool]) -> Dfa:
        starts = np.array([0, *accumulate(map(len, edges))], np.int32)
        return Dfa(Packed(starts, np.array([*chain(*edges)], EDGE), np.array(finals, np.int32)))

    @cached_property
    def edges(self) -> list[list[Edge]]:
        edges = self.packed.edges.tolist()
        return [edges[start:stop] for start, stop in pairwise(self.packed.starts.tolist())]

    @cached_property
    def finals(self) -> list[bool]:
        return list(map(bool, self.packed.finals.tolist()))

    @cached_property
    def callees(self) -> set[int]:
        symbols = self.packed.edges["low"]
        return {symbol - CALL for symbol in symbols[symbols >= CALL].tolist()}

    @cached_property
    def has_ticks(self) -> bool:
        return bool(np.count_nonzero(self.packed.edges["tick"]))

    @property
    def state_count(self) -> int:
        return len(self.packed.finals)

    @property
    def size(self) -> int:
        """Room for one number for each state, or for each edge."""
        return max(len(self.packed.starts), len(self.packed.edges) + 1)

    @property
    def is_empty(self) -> bool:
        return not self.packed.finals.any()

    def edges_of(self, state: int) -> list[Edge]:
        """Spares a large automaton the lists of `edges`."""
        starts, edges, _ = self.packed
        found: list[Edge] = edges[starts[state] : starts[state + 1]].tolist()
        return found

    def matches(self, text: str) -> bool:
        state = 0
        for symbol in map(ord, text):
            edges = self.edges[state]
            index = bisect_left(edges, (symbol + 1,)) - 1
            if index < 0 or edges[index][1] < symbol:
                return False
            state = edges[index][2]
        return self.finals[state]


Builder = Callable[..., tuple[int, int]]
"""A kernel that ends its arguments with the result to write, its lanes and the steps it may take.

It returns how many states it wrote and how many steps it took, and stops early once over those.
"""


def build(builder: Builder, args: tuple[Any, ...], lanes: int, room: int, work: Work) -> Dfa:
    """The result and each lane hold `room` entries or more."""
    room += _LEAST_ROOM
    while True:
        out = Packed(np.empty(room + 1, np.int32), np.empty(room, EDGE), np.empty(room, np.int32))
        out.starts[0] = 0
        pass_time(room // 16)
        try:
            states, steps = call(builder, *args, out, new_lanes(lanes, room), work.left)
        except OutOfRoom:
            room *= 2
            continue
        work.spend(steps)
        starts = out.starts[: states + 1]
        return Dfa(Packed(starts, out.edges[: starts[states]], out.finals[:states]))


@inlined
def add_state(out: Packed, state: int, is_final: int) -> None:
    """States are written in order, each followed by its edges."""
    if state == len(out.finals):
        raise OutOfRoom
    out.starts[state + 1], out.finals[state] = out.starts[state], is_final


@inner
def add_edge(out: Packed, state: int, low: int, high: int, target: int, tick: int) -> None:
    """Text that leads the same way as its neighbour joins that edge."""
    top = out.starts[state + 1]
    if top > out.starts[state] and low < TOKEN:
        last = out.edges[top - 1]
        if last.high + 1 == low and last.target == target and last.tick == tick:
            last.high = high
            return
    if top == len(out.edges):
        raise OutOfRoom
    edge = out.edges[top]
    edge.low, edge.high, edge.target, edge.tick = low, high, target, tick
    out.starts[state + 1] = top + 1


@inner
def chain_arrivals(dfa: Packed, latest: Lanes, previous: Lanes, sources: Lanes) -> None:
    """Chains the edges into each state from `latest[state]`, and notes the source of each."""
    fill(latest, len(dfa.finals), NONE)
    for state in range(len(dfa.finals)):
        for edge in range(dfa.starts[state], dfa.starts[state + 1]):
            target = dfa.edges[edge].target
            previous[edge], sources[edge] = latest[target], state
            latest[target] = edge
