"""The rules of a grammar, narrowed to the answers that keep the bans and hold the phrases.

This is the product of each rule with a scanner. A rule is *run* from each scanner state that it is
called in. A run can end in several ways: in different scanner states, having found different
phrases. Each way becomes a rule of its own, so that the caller knows where to go on. Nothing is
left to check while decoding, and the plans, witnesses included, come out as for any grammar.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cache

from edge_automata.automaton.algebra import Dfa, Edge
from edge_automata.automaton.rules import RuleAutomaton
from edge_automata.automaton.symbols import CALL, TOKEN
from edge_automata.automaton.work import STATE_STEPS, Work
from edge_automata.terms import roles
from edge_automata.terms.calls import following_bytes, sharing_leaves
from edge_automata.terms.phrases import Phrases, Wording
from edge_automata.terms.readings import READINGS
from edge_automata.terms.record import TermsError
from edge_automata.terms.scanner import Scanner

_TOO_LARGE = "this grammar grows too large under them; give fewer or shorter ones"

_Node = tuple[int, int, int]
"""The rule's state, the scanner's state, and the required phrases found since the rule began."""
_Way = tuple[int, int]
"""How a run ends: the last two of those."""


@dataclass(eq=False)
class _Run:
    rule: int
    scanner: Scanner
    nodes: dict[_Node, int] = field(default_factory=dict)
    edges: list[list[Edge]] = field(default_factory=list)
    """Symbol `CALL + n` stands for `Product._ends[n]`."""
    ways: dict[_Way, int] = field(default_factory=dict)  # each with its place in `Product._ends`
    callers: list[tuple[_Run, _Node, Edge]] = field(default_factory=list)


class Product:
    def __init__(self, rules: list[RuleAutomaton], wording: Wording, role: str) -> None:
        """`role` is the root's, unless it has its own."""
        self._rules, self._wording = sharing_leaves(rules), wording
        phrases = Phrases(wording)
        self._scanner = cache(lambda role: Scanner(phrases, READINGS[role]))
        self._following = following_bytes(self._rules)
        self._work = Work("ban and require", _TOO_LARGE)
        self._work.allow_literal(sum(rule.dfa.state_count for rule in rules))
        self._runs: dict[tuple[int, Scanner, int], _Run] = {}
        self._alike: dict[tuple[int, Scanner, bytes], int] = {}
        self._ends: list[tuple[_Run, list[int]]] = []  # a run, and its nodes that end in one way
        self._pending: list[tuple[_Run, _Node]] = []
        self._root = self._run(0, self._scanner(role), 0)
        while self._pending:
            self._expand(*self._pending.pop())

    def rules(self) -> list[tuple[RuleAutomaton, list[list[int]]]]:
        """The root first. With each, for every state, the bytes that go on with a phrase."""
        everything = (1 << len(self._wording.require)) - 1
        whole = (end for (_, found), end in self._root.ways.items() if found == everything)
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
            made.append((replace(self._rules[run.rule], dfa=dfa), self._typed(run, kept)))
        return made

    def _typed(self, run: _Run, kept: dict[int, int]) -> list[list[int]]:
        typed = defaultdict(list)
        for phrase in self._wording.require:
            for state, byte in run.scanner.way_of(phrase):
                typed[state].append(byte)
        nodes = list(run.nodes)
        return [typed[nodes[node][1]] for node in kept]

    def _run(self, number: int, scanner: Scanner, state: int) -> _Run:
        """Of a rule that is called with this scanner in this state."""
        role = self._rules[number].role
        own = self._scanner(roles.JSON if roles.is_slot(role) else role) if role else scanner
        key = (number, own, state if own is scanner else 0)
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
        edges, runs = run.edges[run.nodes[node]], run.scanner.runs(scanning)
        # Split by the phrases in it, a distinct rule could run out of texts in ways not tracked.
        counts = 0 if rule.distinct else -1
        for edge in rule.dfa.edges[state]:
            low, high, target, tick = edge
            if low >= CALL:
                callee = self._run(low - CALL, run.scanner, scanning)
                callee.callers.append((run, node, edge))
                for way in callee.ways:
                    self._link(callee, way, run, node, edge)
            elif low >= TOKEN:
                edges.append((low, high, self._node(run, (target, 0, found)), tick))
            else:
                start = max(0, bisect_left(runs, (low + 1,)) - 1)
                for first, last, onward, met in runs[start : bisect_left(runs, (high + 1,))]:
                    if last >= low:
                        after = self._node(run, (target, onward, found | met & counts))
                        edges.append((max(low, first), min(high, last), after, tick))
        self._work.spend(STATE_STEPS + len(edges))
        if rule.dfa.finals[state]:
            self._end(run, node)

    def _end(self, run: _Run, node: _Node) -> None:
        _, scanning, found = node
        outlook = run.scanner.outlook(scanning, self._following[run.rule])
        way = (self._alike.setdefault((run.rule, run.scanner, outlook), scanning), found)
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
        scanning = way[0] if callee.scanner is run.scanner else 0
        after = self._node(run, (call[2], scanning, node[2] | way[1]))
        symbol = CALL + callee.ways[way]
        run.edges[run.nodes[node]].append((symbol, symbol, after, call[3]))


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
