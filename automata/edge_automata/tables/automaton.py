"""Rule automata and their plans, pruned and laid out as flat tables."""

from typing import Any

import numpy as np

from edge_automata.automaton.algebra import Dfa, Edge
from edge_automata.automaton.distinct import MANY
from edge_automata.automaton.plan import STOP, Plan, leads_on
from edge_automata.automaton.rules import UNBOUNDED, RuleAutomaton
from edge_automata.automaton.symbols import CALL
from edge_automata.automaton.work import pass_time
from edge_automata.tables import layout


def lay_out(rules: list[RuleAutomaton], plans: list[Plan]) -> layout.Automaton:
    """Keeps only the edges after which a rule can finish. Rule numbers move up by `ROOT_RULE`."""
    nullable = _nullable_rules(rules)
    rule_records: list[tuple[int, ...]] = [(layout.DONE, 1, 0, UNBOUNDED, 0, 1, 0, 0, 1, 0)]
    states: list[tuple[int, ...]] = [(0, 0, 0, 0, 1, MANY)]
    edges: list[Edge] = []
    moves = [(0, STOP)]
    for number, (rule, plan) in enumerate(zip(rules, plans, strict=True)):
        start, size, layers = len(states), len(rule.dfa.edges), len(plan.layers)
        flags = (rule.has_ticks, number in nullable, rule.distinct)
        rule_records.append(
            (start, size, rule.least, rule.most, *flags, len(moves), layers, plan.loop)
        )
        quotas = rule.quotas or [MANY] * size
        kept: list[dict[int, int]] = []  # per state: where each of its edges now lies
        for own, final, quota in zip(rule.dfa.edges, rule.dfa.finals, quotas, strict=True):
            pass_time(10 + 3 * len(own))
            first = calls = len(edges)
            kept.append({STOP: STOP})
            for move, (low, high, target, tick) in enumerate(own):
                if leads_on(own[move], plan, plans):
                    kept[-1][move] = len(edges)
                    shift = layout.ROOT_RULE if low >= CALL else 0
                    edges.append((low + shift, high + shift, start + target, tick))
                    calls += low < CALL
            states.append((number + layout.ROOT_RULE, first, calls, len(edges), final, quota))
        for layer in plan.layers:
            moves += zip(layer.costs, map(dict.__getitem__, kept, layer.moves), strict=True)
    return layout.Automaton(
        _table(rule_records, layout.RULE),
        _table(states, layout.STATE),
        _table(edges, layout.EDGE),
        _table(moves, layout.MOVE),
    )


def _table(records: list[Any], dtype: np.dtype[Any]) -> layout.Records:
    return layout.read_only(np.array(records, dtype))


def _nullable_rules(rules: list[RuleAutomaton]) -> set[int]:
    nullable: set[int] = set()
    waiting: dict[int, set[int]] = {}  # per rule: those that would get further if it were nullable
    pending = [number for number, rule in enumerate(rules) if rule.least == 0]
    while pending:
        number = pending.pop()
        is_nullable, blockers = _ends_without_text(rules[number].dfa, nullable)
        if is_nullable:
            nullable.add(number)
            pending += waiting.pop(number, ())
        else:
            for blocker in blockers:
                waiting.setdefault(blocker, set()).add(number)
    return nullable


def _ends_without_text(dfa: Dfa, nullable: set[int]) -> tuple[bool, set[int]]:
    """Whether calls to `nullable` rules lead to the end, and the other rules met on the way."""
    reached, pending, blockers = {0}, [0], set()
    for state in pending:
        for low, _, target, tick in dfa.edges[state]:
            if low < CALL or tick or target in reached:
                continue
            if low - CALL in nullable:
                reached.add(target)
                pending.append(target)
            else:
                blockers.add(low - CALL)
    return any(dfa.finals[state] for state in reached), blockers
