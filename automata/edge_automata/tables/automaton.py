"""Packs the rules' DFAs and shortest-path plans into the flat arrays of an `Automaton`."""

import numpy as np

from edge_automata.fsm.compile_budget import poll_interrupt
from edge_automata.fsm.dfa import CALL, EDGE, Dfa, PackedDfa
from edge_automata.fsm.plan import COST, MANY, MOVE, NEVER, STOP, Plan, get_bounded_cost
from edge_automata.fsm.rules import UNBOUNDED, RuleAutomaton
from edge_automata.jit.arrays import Ints, Workspace, allocate_workspace, read_only
from edge_automata.jit.dispatch import call_kernel, kernel
from edge_automata.kernels import layout
from edge_automata.kernels.layout import ROOT_RULE, Automaton


def pack_automaton(rules: list[RuleAutomaton], plans: list[Plan]) -> Automaton:
    """Builds the tables, without the edges after which a rule cannot finish.

    Rule r of the input becomes rule `ROOT_RULE + r`.
    """
    nullable = _find_nullable_rules(rules)
    records: list[tuple[int, ...]] = [(layout.DONE, 1, 0, UNBOUNDED, 0, 1, 0, 0, 1, 0)]
    states = moves = 1
    for number, (rule, plan) in enumerate(zip(rules, plans, strict=True)):
        layers, size, _ = plan.layers.shape
        flags = (rule.has_ticks, number in nullable, rule.distinct)
        records.append((states, size, rule.least, rule.most, *flags, moves, layers, plan.loop))
        states, moves = states + size, moves + layers * size
    out = Automaton(
        np.array(records, layout.RULE),
        np.empty(states, layout.STATE),
        np.empty(sum(len(rule.dfa.packed.edges) for rule in rules), EDGE),
        np.empty(moves, layout.MOVE),
    )
    out.states[layout.DONE], out.moves[0] = (0, 0, 0, 0, 1, MANY), (0, STOP)
    costs = np.array([plan.cost for plan in plans], np.int32)
    workspace = allocate_workspace(2, max(rule.dfa.size for rule in rules))
    for number, (rule, plan) in enumerate(zip(rules, plans, strict=True), ROOT_RULE):
        poll_interrupt(30 + rule.dfa.size // 16)
        quotas = np.array(rule.quotas, np.int32)
        call_kernel(_add_rule, out, number, rule.dfa.packed, quotas, plan.layers, costs, workspace)
    trimmed = out._replace(edges=out.edges[: out.states["end"][-1]])
    return Automaton._make(map(read_only, trimmed))


def get_root_cost(automaton: Automaton) -> int:
    """Estimates the shortest answer's length in symbols and calls. Guards can make it longer."""
    _, size, least, most, *_, first, layers, loop = automaton.rules.item(ROOT_RULE)
    costs = automaton.moves["cost"][first : first + layers * size : size]
    return get_bounded_cost(least, most, costs.tolist(), loop)


@kernel
def _add_rule(
    out: Automaton,
    number: int,
    dfa: PackedDfa,
    quotas: Ints,
    layers: Ints,
    costs: Ints,
    workspace: Workspace,
) -> None:
    rule, alive, edge_indexes = out.rules[number], workspace[0], workspace[1]
    for state in range(rule.size):
        alive[state] = 0
        for layer in range(rule.layers):
            alive[state] |= layers[layer, state, COST] < NEVER
    top = out.states[rule.start - 1].end
    for state in range(rule.size):
        entry = out.states[rule.start + state]
        entry.rule, entry.edges, entry.calls, entry.final = number, top, top, dfa.finals[state]
        entry.quota = quotas[state] if len(quotas) else MANY
        for index in range(dfa.starts[state], dfa.starts[state + 1]):
            edge = dfa.edges[index]
            is_call = edge.low >= CALL
            if alive[edge.target] and not (is_call and costs[edge.low - CALL] == NEVER):
                kept, edge_indexes[index] = out.edges[top], top
                kept.low = edge.low + is_call * ROOT_RULE
                kept.high = edge.high + is_call * ROOT_RULE
                kept.target, kept.tick = rule.start + edge.target, edge.tick
                entry.calls += not is_call
                top += 1
        entry.end = top
    for layer in range(rule.layers):
        for state in range(rule.size):
            move, planned = out.moves[rule.moves + layer * rule.size + state], layers[layer, state]
            move.cost = planned[COST]
            move.edge = STOP if planned[MOVE] == STOP else edge_indexes[planned[MOVE]]


def _find_nullable_rules(rules: list[RuleAutomaton]) -> set[int]:
    nullable: set[int] = set()
    waiting: dict[int, set[int]] = {}  # for each rule, the callers to check again if it is nullable
    pending = [number for number, rule in enumerate(rules) if rule.least == 0]
    while pending:
        number = pending.pop()
        is_nullable, blockers = _check_nullable(rules[number].dfa, nullable)
        if is_nullable:
            nullable.add(number)
            pending += waiting.pop(number, ())
        else:
            for blocker in blockers:
                waiting.setdefault(blocker, set()).add(number)
    return nullable


def _check_nullable(dfa: Dfa, nullable: set[int]) -> tuple[bool, set[int]]:
    """Returns whether `nullable` calls alone lead to the end, and the other callees in the way."""
    reached, pending, blockers = {0}, [0], set()
    for state in pending:
        for low, _, target, tick in dfa.get_edges(state) if dfa.callees else ():
            if low < CALL or tick or target in reached:
                continue
            if low - CALL in nullable:
                reached.add(target)
                pending.append(target)
            else:
                blockers.add(low - CALL)
    return any(dfa.packed.finals[state] for state in reached), blockers
