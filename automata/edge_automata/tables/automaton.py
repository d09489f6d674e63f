"""Rule automata and their plans, pruned and laid out as flat tables."""

import numpy as np

from edge_automata.automaton.algebra import Dfa, Packed
from edge_automata.automaton.plan import COST, MANY, MOVE, NEVER, STOP, Plan, cost_within_bounds
from edge_automata.automaton.rules import UNBOUNDED, RuleAutomaton
from edge_automata.automaton.scratch import Lanes, call, new_lanes
from edge_automata.automaton.symbols import CALL
from edge_automata.automaton.work import pass_time
from edge_automata.kernels.jit import kernel
from edge_automata.tables import layout
from edge_automata.tables.layout import ROOT_RULE, Automaton, Ints


def lay_out(rules: list[RuleAutomaton], plans: list[Plan]) -> Automaton:
    """Keeps only the edges after which a rule can finish. Rule numbers move up by `ROOT_RULE`."""
    nullable = _nullable_rules(rules)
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
        np.empty(sum(len(rule.dfa.packed.edges) for rule in rules), layout.EDGE),
        np.empty(moves, layout.MOVE),
    )
    out.states[layout.DONE], out.moves[0] = (0, 0, 0, 0, 1, MANY), (0, STOP)
    costs = np.array([plan.cost for plan in plans], np.int32)
    lanes = new_lanes(2, max(rule.dfa.size for rule in rules))
    for number, (rule, plan) in enumerate(zip(rules, plans, strict=True), ROOT_RULE):
        pass_time(30 + rule.dfa.size // 16)
        quotas = np.array(rule.quotas, np.int32)
        call(_add_rule, out, number, rule.dfa.packed, quotas, plan.layers, costs, lanes)
    trimmed = out._replace(edges=out.edges[: out.states["end"][-1]])
    return Automaton._make(map(layout.read_only, trimmed))


def root_cost(automaton: Automaton) -> int:
    """What the plans give for the shortest answer, in symbols and calls. Guards can add to it."""
    _, size, least, most, *_, first, layers, loop = automaton.rules.item(ROOT_RULE)
    costs = automaton.moves["cost"][first : first + layers * size : size]
    return cost_within_bounds(least, most, costs.tolist(), loop)


@kernel
def _add_rule(
    out: Automaton, number: int, dfa: Packed, quotas: Ints, layers: Ints, costs: Ints, lanes: Lanes
) -> None:
    rule, alive, places = out.rules[number], lanes[0], lanes[1]
    for state in range(rule.size):
        alive[state] = 0
        for layer in range(rule.layers):
            alive[state] |= layers[layer, state, COST] < NEVER
    top = out.states[rule.start - 1].end
    for state in range(rule.size):
        own = out.states[rule.start + state]
        own.rule, own.edges, own.calls, own.final = number, top, top, dfa.finals[state]
        own.quota = quotas[state] if len(quotas) else MANY
        for index in range(dfa.starts[state], dfa.starts[state + 1]):
            edge = dfa.edges[index]
            is_call = edge.low >= CALL
            if alive[edge.target] and not (is_call and costs[edge.low - CALL] == NEVER):
                kept, places[index] = out.edges[top], top
                kept.low, kept.high = (
                    edge.low + is_call * ROOT_RULE,
                    edge.high + is_call * ROOT_RULE,
                )
                kept.target, kept.tick = rule.start + edge.target, edge.tick
                own.calls += not is_call
                top += 1
        own.end = top
    for layer in range(rule.layers):
        for state in range(rule.size):
            move, planned = out.moves[rule.moves + layer * rule.size + state], layers[layer, state]
            move.cost = planned[COST]
            move.edge = STOP if planned[MOVE] == STOP else places[planned[MOVE]]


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
        for low, _, target, tick in dfa.edges_of(state) if dfa.callees else ():
            if low < CALL or tick or target in reached:
                continue
            if low - CALL in nullable:
                reached.add(target)
                pending.append(target)
            else:
                blockers.add(low - CALL)
    return any(dfa.packed.finals[state] for state in reached), blockers
