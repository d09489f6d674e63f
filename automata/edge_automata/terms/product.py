"""Intersects the rules of a grammar with a DFA, by the product construction.

The DFA, called the filter, reads the answer alongside the grammar. A rule is explored once from
each filter state that it is called in, which is a *run*. A run can have several *outcomes*: it can
end in different filter states, having found different phrases. Each outcome becomes a rule of its
own, so that the caller knows which state to continue in.

The result is an ordinary grammar, so nothing extra is checked while decoding.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

from edge_automata.fsm.compile_budget import STATE_STEPS, CompileBudget, poll_interrupt
from edge_automata.fsm.dfa import CALL, TOKEN, Dfa, Edge
from edge_automata.fsm.rules import RuleAutomaton
from edge_automata.terms.request import TermsError

Transition = tuple[int, int, int, int]
"""(low, high, state, found): symbols `low` to `high` lead to `state`.

`found` has a bit for each required phrase that they complete.
"""


class FilterAutomaton(Protocol):
    """A DFA that reads the answer alongside the grammar. State 0 is the start."""

    shifts: tuple[int, ...]
    """A byte may appear as its value plus any of these offsets, except in a distinct rule."""
    resume_state: int
    """The state to continue in after calling a rule that another filter reads."""

    def get_transitions(self, state: int) -> list[Transition]:
        """Returns the transitions from a state, sorted by symbol."""

    def get_equivalence_key(self, state: int, following: list[int]) -> Hashable:
        """Returns a key that is equal for states that behave alike on all `following` bytes."""


_ProductState = tuple[int, int, int]
"""The rule's state, the filter's state, and the required phrases found since the rule began."""
_Outcome = tuple[int, int]
"""The filter's state and the required phrases found, at the end of a run."""


@dataclass(eq=False)
class _RuleRun:
    rule: int
    automaton: FilterAutomaton
    nodes: dict[_ProductState, int] = field(default_factory=dict)
    edges: list[list[Edge]] = field(default_factory=list)
    """The edges from each node. Symbol `CALL + n` calls `RuleProduct._ends[n]`."""
    outcomes: dict[_Outcome, int] = field(default_factory=dict)  # to indexes in `RuleProduct._ends`
    callers: list[tuple[_RuleRun, _ProductState, Edge]] = field(default_factory=list)


class FilteredRule(NamedTuple):
    rule: RuleAutomaton
    automaton: FilterAutomaton
    states: list[int]
    """The filter's state for each state of `rule`."""


class RuleProduct:
    """The product of a grammar's rules with one filter for each role. Construction explores it."""

    def __init__(
        self,
        rules: list[RuleAutomaton],
        get_filter: Callable[[RuleAutomaton], FilterAutomaton],
        default: FilterAutomaton,
        budget: CompileBudget,
    ) -> None:
        """`get_filter` is asked for each rule with a role. A root without one gets `default`."""
        self._rules = _merge_equal_leaves(rules)
        self._get_filter, self._budget = get_filter, budget
        self._following = _compute_follow_sets(self._rules)
        budget.allow_literal(sum(rule.dfa.state_count for rule in rules))
        self._runs: dict[tuple[int, FilterAutomaton, int], _RuleRun] = {}
        self._representatives: dict[tuple[int, FilterAutomaton, Hashable], int] = {}
        self._ends: list[tuple[_RuleRun, list[int]]] = []  # a run, and the nodes of one outcome
        self._pending: list[tuple[_RuleRun, _ProductState]] = []
        self._root = self._get_run(0, default, 0)
        while self._pending:
            self._expand(*self._pending.pop())

    def extract_rules(self, is_accepted: Callable[[int, int], bool]) -> list[FilteredRule]:
        """Returns the new rules, root first. `is_accepted` picks the outcomes that end answers."""
        accepted = (end for outcome, end in self._root.outcomes.items() if is_accepted(*outcome))
        wanted = [(self._root, [node for end in accepted for node in self._ends[end][1]])]
        numbers: dict[int, int] = {}

        def link(symbol: int) -> int:
            if symbol not in numbers:
                numbers[symbol] = CALL + len(wanted)
                wanted.append(self._ends[symbol - CALL])
            return numbers[symbol]

        filtered = []
        for run, finals in wanted:
            kept = _number_live_nodes(finals, run.edges)
            self._budget.spend(sum(len(run.edges[node]) for node in kept))
            edges = [
                sorted(
                    (low, high, kept[to], tick)
                    if low < CALL
                    else (link(low), link(low), kept[to], tick)
                    for low, high, to, tick in run.edges[node]
                    if to in kept
                )
                for node in kept
            ]
            dfa = Dfa.from_lists(edges, list(map(set(finals).__contains__, kept)))
            states = [node[1] for node, number in run.nodes.items() if number in kept]
            filtered.append(
                FilteredRule(replace(self._rules[run.rule], dfa=dfa), run.automaton, states)
            )
        return filtered

    def _get_run(self, number: int, automaton: FilterAutomaton, state: int) -> _RuleRun:
        """Returns the run of rule `number` when called in this filter state, adding it if new."""
        rule = self._rules[number]
        callee_filter = self._get_filter(rule) if rule.role else automaton
        key = (number, callee_filter, state if callee_filter is automaton else 0)
        if key not in self._runs:
            self._runs[key] = _RuleRun(number, callee_filter)
            self._add_node(self._runs[key], (0, key[2], 0))
        return self._runs[key]

    def _add_node(self, run: _RuleRun, node: _ProductState) -> int:
        if node not in run.nodes:
            run.nodes[node] = len(run.edges)
            run.edges.append([])
            self._pending.append((run, node))
        return run.nodes[node]

    def _expand(self, run: _RuleRun, node: _ProductState) -> None:
        rule, (state, filter_state, found) = self._rules[run.rule], node
        edges = run.edges[run.nodes[node]]
        transitions = run.automaton.get_transitions(filter_state)
        # A distinct rule must not be split, or a part could run out of texts without notice.
        found_mask, shifts = (0, (0,)) if rule.distinct else (-1, run.automaton.shifts)
        for edge in rule.dfa.edges[state]:
            low, high, target, tick = edge
            if low >= CALL:
                callee = self._get_run(low - CALL, run.automaton, filter_state)
                callee.callers.append((run, node, edge))
                for outcome in callee.outcomes:
                    self._link(callee, outcome, run, node, edge)
                continue
            for shift in shifts if low < TOKEN else (0,):
                for first, last, next_state, matched in _find_overlapping(
                    transitions, low + shift, high + shift
                ):
                    after = self._add_node(run, (target, next_state, found | matched & found_mask))
                    edges.append((max(low + shift, first), min(high + shift, last), after, tick))
        self._budget.spend(STATE_STEPS + len(edges))
        if rule.dfa.finals[state]:
            self._add_outcome(run, node)

    def _add_outcome(self, run: _RuleRun, node: _ProductState) -> None:
        _, filter_state, found = node
        key = run.automaton.get_equivalence_key(filter_state, self._following[run.rule])
        state = self._representatives.setdefault((run.rule, run.automaton, key), filter_state)
        outcome = (state, found)
        if outcome not in run.outcomes:
            rule = self._rules[run.rule]
            if rule.distinct and any(other.rule == run.rule for other, _ in self._ends):
                reason = "ban and require cannot be tracked through unique keys or items"
                raise TermsError(f"{reason}; drop them, or allow repeats", rule.place)
            run.outcomes[outcome] = len(self._ends)
            self._ends.append((run, []))
            for caller in run.callers:
                self._link(run, outcome, *caller)
        self._ends[run.outcomes[outcome]][1].append(run.nodes[node])

    def _link(
        self, callee: _RuleRun, outcome: _Outcome, run: _RuleRun, node: _ProductState, call: Edge
    ) -> None:
        self._budget.spend(STATE_STEPS)
        filter_state = (
            outcome[0] if callee.automaton is run.automaton else run.automaton.resume_state
        )
        after = self._add_node(run, (call[2], filter_state, node[2] | outcome[1]))
        symbol = CALL + callee.outcomes[outcome]
        run.edges[run.nodes[node]].append((symbol, symbol, after, call[3]))


def _find_overlapping(transitions: list[Transition], low: int, high: int) -> list[Transition]:
    start = bisect_left(transitions, (low,))
    if start and transitions[start - 1][1] >= low:
        start -= 1
    return transitions[start : bisect_left(transitions, (high + 1,), start)]


def _number_live_nodes(finals: list[int], edges: list[list[Edge]]) -> dict[int, int]:
    """Renumbers node 0 and the nodes that can reach one of `finals`. Returns old -> new."""
    sources: list[list[int]] = [[] for _ in edges]
    for node, outgoing in enumerate(edges):
        for edge in outgoing:
            sources[edge[2]].append(node)
    reached, pending = {*finals}, list(finals)
    for node in pending:
        fresh = set(sources[node]) - reached
        reached |= fresh
        pending += fresh
    return {node: number for number, node in enumerate(sorted(reached | {0}))}


def _merge_equal_leaves(rules: list[RuleAutomaton]) -> list[RuleAutomaton]:
    """Redirects calls so that equal rules that call nothing, such as strings, are explored once."""
    firsts: dict[object, int] = {}
    shared: dict[int, tuple[int, int]] = {}
    for symbol, rule in enumerate(rules, CALL):
        if not rule.callees:
            dfa = (tuple(map(tuple, rule.dfa.edges)), tuple(rule.dfa.finals))
            shape = (dfa, rule.least, rule.most, rule.distinct, rule.role)
            first = firsts.setdefault(shape, symbol)
            shared[symbol] = (first, first)

    def relink(rule: RuleAutomaton) -> RuleAutomaton:
        edges = [
            sorted({(*shared.get(low, (low, high)), to, tick) for low, high, to, tick in outgoing})
            for outgoing in rule.dfa.edges
        ]
        return replace(rule, dfa=Dfa.from_lists(edges, rule.dfa.finals))

    return [rule if symbol in shared else relink(rule) for symbol, rule in enumerate(rules, CALL)]


def _compute_follow_sets(rules: list[RuleAutomaton]) -> list[list[int]]:
    """Returns each rule's FOLLOW set of bytes. Counters are ignored, so it may be a superset."""
    # Sorted by caller, so that a rule's FOLLOW set reaches all its callees in one round.
    returns = sorted(
        {
            (number, target, low - CALL)
            for number, rule in enumerate(rules)
            for edges in rule.dfa.edges
            for low, _, target, _ in edges
            if low >= CALL
        }
    )
    firsts, follows = [0] * len(rules), [0] * len(rules)  # sets of bytes, as bits

    def compute_next_bytes(number: int, state: int) -> int:
        dfa = rules[number].dfa
        bits = follows[number] if dfa.finals[state] else 0
        for low, high, _, _ in dfa.edges[state]:
            if low >= CALL:
                bits |= firsts[low - CALL]
            elif low < TOKEN:
                bits |= (2 << high) - (1 << low)
        return bits

    before = None
    while before != firsts + follows:
        poll_interrupt(len(rules) + len(returns))
        before = firsts + follows
        for number in reversed(range(len(rules))):
            firsts[number] = compute_next_bytes(number, 0)
        for number, target, callee in returns:
            follows[callee] |= compute_next_bytes(number, target)
    return [[byte for byte in range(256) if bits >> byte & 1] for bits in follows]
