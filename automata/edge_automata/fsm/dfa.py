"""Deterministic finite automata (DFAs), and the helpers with which kernels build them.

An edge is labelled with a range of integer symbols: text, a control token, or a call to a rule. An
edge may also *tick*, which adds one to its rule's counter (see `ir.Tick`).
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, chain, pairwise
from typing import Any, NamedTuple

import numpy as np

from edge_automata.fsm.compile_budget import CompileBudget, poll_interrupt
from edge_automata.jit.arrays import (
    NONE,
    Buffer,
    Ints,
    Records,
    WorkspaceFull,
    allocate_workspace,
    fill,
    record,
)
from edge_automata.jit.dispatch import call_kernel, inlined, inner
from edge_automata.jit.structs import struct

TOKEN = 1 << 24
"""Symbol `TOKEN + t` is control token t. Smaller symbols are code points, or later UTF-8 bytes."""

CALL = 1 << 30
"""Symbol `CALL + r` is a call to rule r."""

EDGE = record("low", "high", "target", "tick")

Edge = tuple[int, int, int, int]
"""(low, high, target, tick): symbols `low` to `high` lead to `target`, and add `tick` (0 or 1)."""

_MIN_CAPACITY = 512


@struct
class PackedDfa(NamedTuple):
    """A DFA as flat arrays, which is how kernels read and write it."""

    starts: Ints  # [states + 1]; state s has `edges[starts[s]:starts[s + 1]]`
    edges: Records  # of EDGE
    finals: Ints  # [states]; 1 for an accepting state


@dataclass(frozen=True, eq=False)
class Dfa:
    """A DFA that starts in state 0.

    Each state's edges are sorted and disjoint. Only text edges span more than one symbol.
    """

    packed: PackedDfa

    @staticmethod
    def from_lists(edges: Sequence[Sequence[Edge]], finals: Sequence[bool]) -> Dfa:
        starts = np.array([0, *accumulate(map(len, edges))], np.int32)
        return Dfa(PackedDfa(starts, np.array([*chain(*edges)], EDGE), np.array(finals, np.int32)))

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
        """A buffer capacity that holds one number per state or one per edge, and one to spare."""
        return max(len(self.packed.starts), len(self.packed.edges) + 1)

    @property
    def is_empty(self) -> bool:
        return not self.packed.finals.any()

    def get_edges(self, state: int) -> list[Edge]:
        """Returns one state's edges, without building `edges` for the whole DFA."""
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


DfaBuilder = Callable[..., tuple[int, int]]
"""A kernel that builds a DFA. Its last arguments are the output, a workspace and a step limit.

It returns the number of states written and of steps taken, and stops early once over the limit.
"""


def build_dfa(
    builder: DfaBuilder, args: tuple[Any, ...], buffers: int, capacity: int, budget: CompileBudget
) -> Dfa:
    """Runs `builder` with a workspace of `buffers` rows, doubling `capacity` until the DFA fits."""
    capacity += _MIN_CAPACITY
    while True:
        out = PackedDfa(
            np.empty(capacity + 1, np.int32), np.empty(capacity, EDGE), np.empty(capacity, np.int32)
        )
        out.starts[0] = 0
        poll_interrupt(capacity // 16)
        try:
            states, steps = call_kernel(
                builder, *args, out, allocate_workspace(buffers, capacity), budget.left
            )
        except WorkspaceFull:
            capacity *= 2
            continue
        budget.spend(steps)
        starts = out.starts[: states + 1]
        return Dfa(PackedDfa(starts, out.edges[: starts[states]], out.finals[:states]))


@inlined
def add_state(out: PackedDfa, state: int, is_final: int) -> None:
    """Starts the next state of `out`. Add all of its edges before starting another."""
    if state == len(out.finals):
        raise WorkspaceFull
    out.starts[state + 1], out.finals[state] = out.starts[state], is_final


@inner
def add_edge(out: PackedDfa, state: int, low: int, high: int, target: int, tick: int) -> None:
    """Appends an edge, or extends the last one if both are adjacent text with the same effect."""
    top = out.starts[state + 1]
    if top > out.starts[state] and low < TOKEN:
        last = out.edges[top - 1]
        if last.high + 1 == low and last.target == target and last.tick == tick:
            last.high = high
            return
    if top == len(out.edges):
        raise WorkspaceFull
    edge = out.edges[top]
    edge.low, edge.high, edge.target, edge.tick = low, high, target, tick
    out.starts[state + 1] = top + 1


@inner
def link_incoming_edges(dfa: PackedDfa, latest: Buffer, previous: Buffer, sources: Buffer) -> None:
    """Builds a linked list of the edges into each state.

    `latest[state]` is the list's head, `previous[edge]` the link, and `sources[edge]` the edge's
    source state.
    """
    fill(latest, len(dfa.finals), NONE)
    for state in range(len(dfa.finals)):
        for edge in range(dfa.starts[state], dfa.starts[state + 1]):
            target = dfa.edges[edge].target
            previous[edge], sources[edge] = latest[target], state
            latest[target] = edge
