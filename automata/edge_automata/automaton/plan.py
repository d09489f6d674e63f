"""For each state, the cheapest way to the end of its rule.

A plan tells which states can finish, which is the guard of a counter, and how, which is the
witness of the budget. Layer k holds the ways that take exactly k more ticks. Which states can
finish in one layer settles which can in the next, so the layers repeat from some point on, and a
bound of a million needs no more of them than a bound of ten.

A byte costs 1. A call costs 1 more than its rule, so that following a plan never goes in circles.
"""

from collections import deque
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from edge_automata.automaton.algebra import Dfa, Packed, chain_arrivals
from edge_automata.automaton.rules import RuleAutomaton
from edge_automata.automaton.scratch import NONE, Lanes, call, new_lanes, pop, push
from edge_automata.automaton.symbols import CALL
from edge_automata.automaton.work import Work, pass_time, placed, remembered
from edge_automata.kernels.jit import inlined, kernel
from edge_automata.tables.layout import Ints

NEVER = 1 << 30
"""The cost from a state that cannot finish. Any other cost stops at `NEVER - 1`."""

MANY = 1 << 22
"""More texts than one answer can use up."""

STOP = -1
"""In place of an edge: the rule ends here."""

COST, MOVE = range(2)
"""The columns of a layer. A move is STOP or the edge to take, counted through the whole rule."""

_EDGE_BITS = 31
_EDGE_MASK = (1 << _EDGE_BITS) - 1
_NO_LAYER = np.zeros((0, 2), np.int32)


@dataclass(frozen=True)
class Plan:
    layers: Ints  # by layer, state and column
    loop: int  # the layer that follows the last one
    cost: int  # of the whole rule, within its bounds

    @cached_property
    def alive(self) -> list[bool]:
        """For each state, whether it can finish with any count."""
        alive: list[bool] = (self.layers[:, :, COST].min(axis=0) < NEVER).tolist()
        return alive


def plan_rules(rules: list[RuleAutomaton]) -> list[Plan]:
    callers: list[list[int]] = [[] for _ in rules]
    for number, rule in enumerate(rules):
        for callee in rule.callees:
            callers[callee].append(number)
    costs = np.full(len(rules), NEVER, np.int32)
    plans: dict[int, Plan] = {}
    pending = deque(reversed(range(len(rules))))
    queued = set(pending)
    while pending:
        number = pending.popleft()
        queued.remove(number)
        plans[number] = _plan(rules[number], rules, costs)
        if plans[number].cost < costs[number]:
            costs[number] = plans[number].cost
            stale = [caller for caller in callers[number] if caller not in queued]
            pending += stale
            queued.update(stale)
    return [plans[number] for number in range(len(rules))]


def _plan(rule: RuleAutomaton, rules: list[RuleAutomaton], rule_costs: Ints) -> Plan:
    if rule.has_ticks and not rule.callees:
        with placed(rule.place):
            shared = _shared_plan((rule.dfa, rule.least, rule.most))
        return replace(shared, layers=shared.layers.copy())  # whose moves may yet be changed
    plan = _new_plan(rule, rule_costs)
    if rule.least > 1 and plan.cost < NEVER and any(rules[at].distinct for at in rule.callees):
        return replace(plan, cost=max(plan.cost, _cost_of_distinct(rule, plan, rules, rule_costs)))
    return plan


def _cost_of_distinct(
    rule: RuleAutomaton, plan: Plan, rules: list[RuleAutomaton], rule_costs: Ints
) -> int:
    """The least that `rule.least` different texts cost, each with what must follow it.

    A plan takes the cheapest text over and over. Without this, an object that requires a key whose
    value is that object again would seem to have an end.
    """
    edges = rule.dfa.packed.edges
    ticked = edges[edges["tick"] == 1]
    onward = plan.layers[:, ticked["target"], COST].min(axis=0)
    cheapest: dict[int, int] = {}
    for callee, cost in zip((ticked["low"] - CALL).tolist(), onward.tolist(), strict=True):
        if callee < 0 or not rules[callee].distinct:
            return 0
        cheapest[callee] = min(cheapest.get(callee, NEVER), cost + rule_costs.item(callee))
    total, wanted = 1, rule.least
    for callee, cost in sorted(cheapest.items(), key=lambda pair: pair[1]):
        supply = rules[callee].quotas[0]
        if cost < NEVER:
            taken = wanted if supply >= MANY else min(wanted, supply)
            total, wanted = total + taken * cost, wanted - taken
    return NEVER if wanted else min(total, NEVER - 1)


@remembered(64)
def _shared_plan(key: tuple[Dfa, int, int]) -> Plan:
    """A number takes a dozen layers, and most grammars have the same."""
    return _new_plan(RuleAutomaton(*key, False, "", is_list=False), np.zeros(0, np.int32))


def _new_plan(rule: RuleAutomaton, rule_costs: Ints) -> Plan:
    size, lanes = rule.dfa.state_count, new_lanes(4, rule.dfa.size)

    def after(before: Ints) -> Ints:
        layer = np.empty((size, 2), np.int32)
        pass_time(30 + rule.dfa.size // 8)
        call(_settle, rule.dfa.packed, rule_costs, before, layer, lanes)
        return layer

    layers = [after(_NO_LAYER)]
    if not rule.has_ticks:
        cost = int(layers[0][0, COST]) if rule.least == 0 <= rule.most else NEVER
        return Plan(layers[0][np.newaxis], 0, cost)

    work = Work(rule.place)
    work.allow_literal(size)
    met: dict[int, int] = {}
    served = 0  # the states that can finish in a layer from `least` on, as bits
    while True:
        finishers = int.from_bytes(np.packbits(layers[-1][:, COST] < NEVER).tobytes(), "big")
        last = len(layers) - 1
        if finishers in met:
            loop = met[finishers]
            break
        # Only the fewest ticks that will do are ever asked for, and no later layer has those.
        if last >= rule.most or (last >= rule.least and not finishers & ~served):
            loop = last
            break
        met[finishers] = len(layers)
        if last >= rule.least:
            served |= finishers
        work.spend(3 * size)
        layers.append(after(layers[-1]))
    stacked = np.array(layers)
    costs = stacked[:, 0, COST].tolist()
    return Plan(stacked, loop, cost_within_bounds(rule.least, rule.most, costs, loop))


@kernel
def _settle(dfa: Packed, rule_costs: Ints, before: Ints, layer: Ints, lanes: Lanes) -> None:
    """Dijkstra's algorithm, backwards: from the ticks into the layer `before`, or from the ends."""
    latest, previous, sources, heap = lanes[0], lanes[1], lanes[2], lanes[3]
    chain_arrivals(dfa, latest, previous, sources)
    heap[0] = 0
    for state in range(len(layer)):
        is_end = dfa.finals[state] != 0 and len(before) == 0
        layer[state, COST], layer[state, MOVE] = 0 if is_end else NEVER, STOP
    reached, ticks = (before, 1) if len(before) else (layer, 0)
    for number in range(len(dfa.edges)):
        edge = dfa.edges[number]
        if edge.tick == ticks:
            _offer(heap, dfa, number, reached[edge.target, COST], rule_costs)
    while heap[0]:
        offer = pop(heap)
        state = sources[offer & _EDGE_MASK]
        if layer[state, COST] == NEVER:
            layer[state, COST], layer[state, MOVE] = offer >> 32, offer & _EDGE_MASK
            number = latest[state]
            while number != NONE:
                if not dfa.edges[number].tick and layer[sources[number], COST] == NEVER:
                    _offer(heap, dfa, number, offer >> 32, rule_costs)
                number = previous[number]


@inlined
def _offer(heap: Lanes, dfa: Packed, number: int, onward: int, rule_costs: Ints) -> None:
    edge = dfa.edges[number]
    callee = 0 if edge.low < CALL else rule_costs[edge.low - CALL]
    if callee < NEVER and onward < NEVER:
        cost = min(1 + callee + onward, NEVER - 1)
        push(heap, cost << 32 | _oddness(edge.low, edge.high) << _EDGE_BITS | number)


@inlined
def _oddness(low: int, high: int) -> int:
    """Breaks ties: a witness writes a control character only where nothing else is as short."""
    return int(high < 0x20 or low == 0x7F)


def cost_within_bounds(least: int, most: int, costs: list[int], loop: int) -> int:
    """With the fewest ticks that will do. Past the layers, each round costs what the last did."""
    period = len(costs) - loop
    for ticks in range(least, min(most, least + len(costs)) + 1):
        rounds = max(0, (ticks - loop) // period)
        cost = costs[ticks - rounds * period]
        if cost < NEVER:
            growth = costs[-1] - costs[loop - 1] if rounds else 0
            return min(cost + rounds * max(growth, period), NEVER - 1)
    return NEVER
