"""For each state, the cheapest way to the end of its rule.

A plan tells which states can finish, which is the guard of a counter, and how, which is the
witness of the budget. Layer k holds the ways that take exactly k more ticks. Which states can
finish in one layer settles which can in the next, so the layers repeat from some point on, and a
bound of a million needs no more of them than a bound of ten.

A byte costs 1. A call costs 1 more than its rule, so that following a plan never goes in circles.
"""

from collections import deque
from dataclasses import dataclass
from functools import cached_property
from heapq import heappop, heappush

from edge_automata.automaton.algebra import Edge
from edge_automata.automaton.rules import RuleAutomaton
from edge_automata.automaton.symbols import CALL
from edge_automata.automaton.work import Work, pass_time

NEVER = 1 << 30
"""The cost from a state that cannot finish. Any other cost stops at `NEVER - 1`."""

STOP = -1
"""In place of an edge: the rule ends here."""


@dataclass(frozen=True)
class Layer:
    costs: list[int]
    moves: list[int]  # per state: which of its edges to take, or STOP


@dataclass(frozen=True)
class Plan:
    layers: list[Layer]
    loop: int  # the layer that follows the last one
    cost: int  # of the whole rule, within its bounds

    @cached_property
    def alive(self) -> list[bool]:
        """For each state, whether it can finish with any count."""
        return [min(costs) < NEVER for costs in zip(*(x.costs for x in self.layers), strict=True)]


def leads_on(edge: Edge, plan: Plan, plans: list[Plan]) -> bool:
    """Whether the rule of `plan` can still finish along this edge of it."""
    low, _, target, _ = edge
    return plan.alive[target] and (low < CALL or plans[low - CALL].cost < NEVER)


def plan_rules(rules: list[RuleAutomaton]) -> list[Plan]:
    callers: list[list[int]] = [[] for _ in rules]
    for number, rule in enumerate(rules):
        for callee in rule.callees:
            callers[callee].append(number)
    costs = [NEVER] * len(rules)
    plans: dict[int, Plan] = {}
    pending = deque(reversed(range(len(rules))))
    queued = set(pending)
    while pending:
        number = pending.popleft()
        queued.remove(number)
        plans[number] = _plan(rules[number], costs)
        if plans[number].cost < costs[number]:
            costs[number] = plans[number].cost
            stale = [caller for caller in callers[number] if caller not in queued]
            pending += stale
            queued.update(stale)
    return [plans[number] for number in range(len(rules))]


_Arrivals = list[list[tuple[int, int, int]]]
"""For each state, the edges into it: (cost, source, which of the source's edges)."""


def _plan(rule: RuleAutomaton, rule_costs: list[int]) -> Plan:
    plain: _Arrivals = [[] for _ in rule.dfa.edges]
    ticking: _Arrivals = [[] for _ in rule.dfa.edges]
    for state, edges in enumerate(rule.dfa.edges):
        pass_time(10 + len(edges))
        for move, (low, _, target, tick) in enumerate(edges):
            cost = 1 if low < CALL else 1 + rule_costs[low - CALL]
            if cost <= NEVER:
                (ticking if tick else plain)[target].append((cost, state, move))

    ends = [(0, state, STOP) for state, final in enumerate(rule.dfa.finals) if final]
    layers = [_settle(ends, plain)]
    if not any(ticking):
        return Plan(layers, 0, layers[0].costs[0] if rule.least == 0 <= rule.most else NEVER)

    work = Work(rule.place)
    work.allow_literal(len(plain))
    met: dict[frozenset[int], int] = {}
    served: set[int] = set()  # the states that can finish in a layer from `least` on
    while True:
        finishers = frozenset(state for state, cost in enumerate(layers[-1].costs) if cost < NEVER)
        last = len(layers) - 1
        if finishers in met:
            loop = met[finishers]
            break
        # Only the fewest ticks that will do are ever asked for, and no later layer has those.
        if last >= rule.most or (last >= rule.least and finishers <= served):
            loop = last
            break
        met[finishers] = len(layers)
        if last >= rule.least:
            served |= finishers
        work.spend(3 * len(plain))
        ticks = [
            (min(onward + cost, NEVER - 1), state, move)
            for onward, arrivals in zip(layers[-1].costs, ticking, strict=True)
            if onward < NEVER
            for cost, state, move in arrivals
        ]
        layers.append(_settle(ticks, plain))
    return Plan(layers, loop, _cost_within_bounds(rule, layers, loop))


def _settle(seeds: list[tuple[int, int, int]], arrivals: _Arrivals) -> Layer:
    """Dijkstra's algorithm, backwards from the seeds: (cost, state, move)."""
    layer = Layer([NEVER] * len(arrivals), [STOP] * len(arrivals))
    heap = sorted(seeds)
    while heap:
        total, state, move = heappop(heap)
        if layer.costs[state] == NEVER:
            layer.costs[state], layer.moves[state] = total, move
            for cost, source, edge in arrivals[state]:
                if layer.costs[source] == NEVER:
                    heappush(heap, (min(total + cost, NEVER - 1), source, edge))
    return layer


def _cost_within_bounds(rule: RuleAutomaton, layers: list[Layer], loop: int) -> int:
    """With the fewest ticks that will do. Past the layers, each round costs what the last did."""
    period = len(layers) - loop
    for ticks in range(rule.least, min(rule.most, rule.least + len(layers)) + 1):
        rounds = max(0, (ticks - loop) // period)
        cost = layers[ticks - rounds * period].costs[0]
        if cost < NEVER:
            growth = layers[-1].costs[0] - layers[loop - 1].costs[0] if rounds else 0
            return min(cost + rounds * max(growth, period), NEVER - 1)
    return NEVER
