"""Deterministic automata over integer symbols, and the operations that keep them so."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass

from edge_automata import ranges
from edge_automata.automaton.work import STATE_STEPS, Work

Edge = tuple[int, int, int, int]
"""Symbols `low` to `high` lead to `target` and add `tick` (0 or 1) to the rule's counter."""


@dataclass(frozen=True, eq=False)
class Dfa:
    """State 0 starts. The edges of a state are sorted and disjoint."""

    edges: list[list[Edge]]
    finals: list[bool]

    @property
    def is_empty(self) -> bool:
        return not any(self.finals)

    def matches(self, text: str) -> bool:
        state = 0
        for symbol in map(ord, text):
            edges = self.edges[state]
            index = bisect_left(edges, (symbol + 1,)) - 1
            if index < 0 or edges[index][1] < symbol:
                return False
            state = edges[index][2]
        return self.finals[state]


def joined(edges: Iterable[Edge]) -> list[Edge]:
    """Sorted edges, with neighbours that lead the same way made one."""
    result: list[Edge] = []
    for edge in edges:
        if result and (last := result[-1])[1] + 1 == edge[0] and last[2:] == edge[2:]:
            result[-1] = (last[0], edge[1], edge[2], edge[3])
        else:
            result.append(edge)
    return result


def intersect(first: Dfa, second: Dfa, work: Work) -> Dfa:
    pairs = [(0, 0)]
    numbers = {(0, 0): 0}
    edges = []
    for one, other in pairs:
        left, right = first.edges[one], second.edges[other]
        work.spend(STATE_STEPS + 2 * (len(left) + len(right)))
        shared = []
        i = j = 0
        while i < len(left) and j < len(right):
            low, high = max(left[i][0], right[j][0]), min(left[i][1], right[j][1])
            if low <= high:
                pair = (left[i][2], right[j][2])
                if pair not in numbers:
                    numbers[pair] = len(pairs)
                    pairs.append(pair)
                shared.append((low, high, numbers[pair], 0))
            if left[i][1] < right[j][1]:
                i += 1
            else:
                j += 1
        edges.append(shared)
    return Dfa(edges, [first.finals[one] and second.finals[other] for one, other in pairs])


def complement(dfa: Dfa) -> Dfa:
    sink = len(dfa.edges)
    edges = []
    for own in [*dfa.edges, []]:
        gaps = ranges.complement(tuple(edge[:2] for edge in own))
        edges.append(sorted([*own, *((low, high, sink, 0) for low, high in gaps)]))
    return Dfa(edges, [*(not final for final in dfa.finals), True])
