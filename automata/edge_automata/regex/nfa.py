"""Thompson's automaton for a syntax tree, with its assertions kept as guarded moves."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

from edge_automata.automaton.work import Work
from edge_automata.limits import LIMITS
from edge_automata.ranges import SCALARS, Ranges, intersect, merge
from edge_automata.regex.syntax import ANY_RUN, CharSet, Concat, Look, Node, Quantified, Union

MATCHED = 0
"""The node where every match ends. It reads any letter and stays."""

_PART_COST = 12


def assertion_work() -> Work:
    """The work of resolving one pattern's assertions."""
    return Work(
        "column 1",
        f"the pattern's assertions take over {LIMITS.compile_steps:,} steps to resolve; "
        "lower its repeat counts, or move its lookaheads to the start",
    )


@dataclass(frozen=True)
class Assertion:
    behind: bool
    negated: bool
    key: int
    """The node where a lookahead starts, or a lookbehind's index in `Nfa.lookbehinds`."""


class Nfa:
    """Each node reads, asserts or skips. A *letter* is a class of code points that act alike."""

    def __init__(self, tree: Node, budget: Work) -> None:
        self.skips: list[list[int]] = [[]]
        self.assertions: dict[int, tuple[Assertion, int]] = {}
        self.lookbehinds: list[int] = []
        """The node where each starts. One that lies within another comes before it."""
        self._budget = budget
        self._looks: dict[Look, Assertion] = {}
        self._readers: dict[CharSet, list[tuple[int, int]]] = defaultdict(list)
        self.start = self._build(tree, MATCHED)

        self.letters, bits = _partition({chars.ranges for chars in self._readers}, budget)
        self.reads = {MATCHED: (-1, MATCHED)}
        """For a node that reads: a bit for each letter that it takes, and the next node."""
        for chars, moves in self._readers.items():
            letters = bits[chars.ranges]
            self.reads.update((node, (letters, target)) for node, target in moves)

    def _node(self, *skips: int) -> int:
        self.skips.append(list(skips))
        return len(self.skips) - 1

    def _build(self, tree: Node, target: int) -> int:
        """The node from which a match of `tree` leads to `target`."""
        self._budget.spend(_PART_COST)
        match tree:
            case CharSet():
                node = self._node()
                self._readers[tree].append((node, target))
            case Concat(items):
                node = target
                for item in reversed(items):
                    node = self._build(item, node)
            case Union(items):
                node = self._node(*map(self._build, items, [target] * len(items)))
            case Quantified(item, least, most):
                if most is None:
                    node = self._node(target)
                    again = self._build(item, node)
                    self.skips[node].append(again)
                    node, least = (again, least - 1) if least else (node, 0)
                else:
                    node = target
                    for _ in range(most - least):
                        node = self._node(target, self._build(item, node))
                for _ in range(least):
                    node = self._build(item, node)
            case Look(item, behind, negated):
                if tree not in self._looks:
                    key = self._build(item, MATCHED)
                    if behind:
                        self.lookbehinds.append(self._build(ANY_RUN, key))
                        key = len(self.lookbehinds) - 1
                    self._looks[tree] = Assertion(behind, negated, key)
                node = self._node()
                self.assertions[node] = (self._looks[tree], target)
        return node


def _partition(sets: set[Ranges], budget: Work) -> tuple[list[Ranges], dict[Ranges, int]]:
    """The coarsest letters that make up each set, and for each set a bit per letter in it."""
    ordered = sorted(sets)
    flips: dict[int, set[int]] = {0: set(), SCALARS[-1][1] + 1: set()}
    for index, ranges in enumerate(ordered):
        for low, high in ranges:
            flips.setdefault(low, set()).add(index)
            flips.setdefault(high + 1, set()).add(index)

    spans: dict[frozenset[int], list[tuple[int, int]]] = defaultdict(list)
    inside: frozenset[int] = frozenset()
    for low, past in pairwise(sorted(flips)):
        inside ^= flips[low]
        budget.spend(1 + len(inside))
        for span in intersect(((low, past - 1),), SCALARS):
            spans[inside].append(span)

    bits = [0] * len(ordered)
    for letter, members in enumerate(spans):
        for index in members:
            bits[index] |= 1 << letter
    return [merge(letter) for letter in spans.values()], dict(zip(ordered, bits, strict=True))
