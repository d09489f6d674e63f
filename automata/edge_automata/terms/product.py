"""The rules of a grammar, narrowed to the answers that a follower lets through.

This is the product of each rule with the follower. A rule is *run* from each of the follower's
states that it is called in. A run can end in several ways: in different states, having found
different phrases. Each way becomes a rule of its own, so that the caller knows where to go on.
Nothing is left to check while decoding, and plans and witnesses come out as for any grammar.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

from edge_automata.automaton.algebra import Dfa, Edge
from edge_automata.automaton.rules import RuleAutomaton
from edge_automata.automaton.symbols import CALL, TOKEN
from edge_automata.automaton.work import STATE_STEPS, Work
from edge_automata.terms.calls import following_bytes, sharing_leaves
from edge_automata.terms.record import TermsError

Step = tuple[int, int, int, int]
"""Symbols `low` to `high` lead to a `state`, and end the required phrases in `found`."""


class Follower(Protocol):
    """A deterministic automaton that reads the answer beside the grammar. State 0 starts."""

    shifts: tuple[int, ...]
    """A byte may be written as itself plus any of these, though not in a distinct rule."""
    resumed: int
    """The state after a rule that another follower has read."""

    def steps(self, state: int) -> list[Step]:
        """In the order of their symbols."""

    def outlook(self, state: int, following: list[int]) -> Hashable:
        """The same for two states that none of the `following` bytes tells apart."""


_Node = tuple[int, int, int]
"""The rule's state, the follower's state, and the required phrases found since the rule began."""
_Way = tuple[int, int]
"""How a run ends: the last two of those."""


@dataclass(eq=False)
class _Run:
    rule: int
    follower: Follower
    nodes: dict[_Node, int] = field(default_factory=dict)
    edges: list[list[Edge]] = field(default_factory=list)
    """Symbol `CALL + n` stands for `Product._ends[n]`."""
    ways: dict[_Way, int] = field(default_factory=dict)  # each with its place in `Product._ends`
    callers: list[tuple[_Run, _Node, Edge]] = field(default_factory=list)


class Narrowed(NamedTuple):
    rule: RuleAutomaton
    follower: Follower
    states: list[int]
    """The follower's, for each of the rule's."""


class Product:
    def __init__(
        self,
        rules: list[RuleAutomaton],
        follower_of: Callable[[str], Follower],
        role: str,
        work: Work,
    ) -> None:
        """Each role has its follower. `role` is the root's, unless it has its own."""
        self._rules, self._follower_of, self._work = sharing_leaves(rules), follower_of, work
        self._following = following_bytes(self._rules)
        work.allow_literal(sum(rule.dfa.state_count for rule in rules))
        self._runs: dict[tuple[int, Follower, int], _Run] = {}
        self._alike: dict[tuple[int, Follower, Hashable], int] = {}
        self._ends: list[tuple[_Run, list[int]]] = []  # a run, and its nodes that end in one way
        self._pending: list[tuple[_Run, _Node]] = []
        self._root = self._run(0, follower_of(role), 0)
        while self._pending:
            self._expand(*self._pending.pop())

    def rules(self, is_whole: Callable[[int, int], bool]) -> list[Narrowed]:
        """The root first. `is_whole` says of each way whether an answer may end in it."""
        whole = (end for way, end in self._root.ways.items() if is_whole(*way))
        wanted = [(self._root, [node for end in whole for node in self._ends[end][1]])]
        numbers: dict[int, int] = {}

        def linked(symbol: int) -> int:
            if symbol not in numbers:
                numbers[symbol] = CALL + len(wanted)
                wanted.append(self._ends[symbol - CALL])
            return numbers[symbol]

        made = []
        for run, finals in wanted:
            kept = _leading_to(finals, run.edges)
            self._work.spend(sum(len(run.edges[node]) for node in kept))
            edges = [
                sorted(
                    (low, high, kept[to], tick)
                    if low < CALL
                    else (linked(low), linked(low), kept[to], tick)
                    for low, high, to, tick in run.edges[node]
                    if to in kept
                )
                for node in kept
            ]
            dfa = Dfa.from_lists(edges, list(map(set(finals).__contains__, kept)))
            states = [node[1] for node, number in run.nodes.items() if number in kept]
            made.append(Narrowed(replace(self._rules[run.rule], dfa=dfa), run.follower, states))
        return made

    def _run(self, number: int, follower: Follower, state: int) -> _Run:
        """Of a rule that is called with this follower in this state."""
        role = self._rules[number].role
        own = self._follower_of(role) if role else follower
        key = (number, own, state if own is follower else 0)
        if key not in self._runs:
            self._runs[key] = _Run(number, own)
            self._node(self._runs[key], (0, key[2], 0))
        return self._runs[key]

    def _node(self, run: _Run, node: _Node) -> int:
        if node not in run.nodes:
            run.nodes[node] = len(run.edges)
            run.edges.append([])
            self._pending.append((run, node))
        return run.nodes[node]

    def _expand(self, run: _Run, node: _Node) -> None:
        rule, (state, scanning, found) = self._rules[run.rule], node
        edges, steps = run.edges[run.nodes[node]], run.follower.steps(scanning)
        # Split by phrases or spellings, a distinct rule could run out of texts in ways not tracked.
        counts, shifts = (0, (0,)) if rule.distinct else (-1, run.follower.shifts)
        for edge in rule.dfa.edges[state]:
            low, high, target, tick = edge
            if low >= CALL:
                callee = self._run(low - CALL, run.follower, scanning)
                callee.callers.append((run, node, edge))
                for way in callee.ways:
                    self._link(callee, way, run, node, edge)
                continue
            for shift in shifts if low < TOKEN else (0,):
                for first, last, onward, met in _overlapping(steps, low + shift, high + shift):
                    after = self._node(run, (target, onward, found | met & counts))
                    edges.append((max(low + shift, first), min(high + shift, last), after, tick))
        self._work.spend(STATE_STEPS + len(edges))
        if rule.dfa.finals[state]:
            self._end(run, node)

    def _end(self, run: _Run, node: _Node) -> None:
        _, scanning, found = node
        outlook = run.follower.outlook(scanning, self._following[run.rule])
        way = (self._alike.setdefault((run.rule, run.follower, outlook), scanning), found)
        if way not in run.ways:
            rule = self._rules[run.rule]
            if rule.distinct and any(other.rule == run.rule for other, _ in self._ends):
                reason = "ban and require cannot be tracked through what must not repeat here"
                raise TermsError(f"{reason}; drop them, or allow repeats", rule.place)
            run.ways[way] = len(self._ends)
            self._ends.append((run, []))
            for caller in run.callers:
                self._link(run, way, *caller)
        self._ends[run.ways[way]][1].append(run.nodes[node])

    def _link(self, callee: _Run, way: _Way, run: _Run, node: _Node, call: Edge) -> None:
        self._work.spend(STATE_STEPS)
        scanning = way[0] if callee.follower is run.follower else run.follower.resumed
        after = self._node(run, (call[2], scanning, node[2] | way[1]))
        symbol = CALL + callee.ways[way]
        run.edges[run.nodes[node]].append((symbol, symbol, after, call[3]))


def _overlapping(steps: list[Step], low: int, high: int) -> list[Step]:
    start = bisect_left(steps, (low,))
    if start and steps[start - 1][1] >= low:
        start -= 1
    return steps[start : bisect_left(steps, (high + 1,), start)]


def _leading_to(finals: list[int], edges: list[list[Edge]]) -> dict[int, int]:
    """New numbers for node 0 and for the nodes from which one of `finals` can be reached."""
    sources: list[list[int]] = [[] for _ in edges]
    for node, own in enumerate(edges):
        for edge in own:
            sources[edge[2]].append(node)
    reached, pending = {*finals}, list(finals)
    for node in pending:
        fresh = set(sources[node]) - reached
        reached |= fresh
        pending += fresh
    return {node: number for number, node in enumerate(sorted(reached | {0}))}
