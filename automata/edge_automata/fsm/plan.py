"""Finds the shortest way from each state to the end of its rule.

A rule's *plan* is a shortest-path table: for each state, the distance to the end and the first edge
to take. The matcher uses it to reject states that cannot finish within the counter's bounds, and to
complete an answer within its token budget.

Layer k of a plan holds the paths that take exactly k more ticks. The states that can finish in one
layer determine those of the next, so the layers repeat from some point on. A bound of a million
therefore needs no more layers than a bound of ten.

A byte costs 1. A call costs 1 more than its rule, so that following a plan never loops.
"""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from heapq import heappop, heappush
from itertools import islice

import numpy as np

from edge_automata.fsm.compile_budget import CompileBudget, locate_errors, memoize, poll_interrupt
from edge_automata.fsm.dfa import CALL, Dfa, PackedDfa, link_incoming_edges
from edge_automata.fsm.rules import RuleAutomaton
from edge_automata.jit.arrays import NONE, Buffer, Ints, Workspace, allocate_workspace, pop, push
from edge_automata.jit.dispatch import call_kernel, inlined, inner, kernel

NEVER = 1 << 30
"""The cost from a state that cannot finish. All other costs saturate at `NEVER - 1`."""

MANY = 1 << 22
"""Stands for "unlimited" in counts of distinct keys or items: no answer has this many."""

STOP = -1
"""The move that ends the rule instead of taking an edge."""

COST, MOVE = range(2)
"""The columns of a layer. A move is STOP, or an index into the edges of the whole rule."""

_EDGE_BITS = 31
_EDGE_MASK = (1 << _EDGE_BITS) - 1
_NO_LAYER = np.zeros((0, 2), np.int32)

_MAX_PREFIXES = 512
_MAX_CANDIDATES = 64
"""Limits on the search in `prefer_fewest_tokens`, which tries the shortest texts first."""


@dataclass(frozen=True)
class Plan:
    layers: Ints  # [layers, states, 2], with the columns COST and MOVE
    loop: int  # the layer that follows the last one
    cost: int  # of the whole rule, within its bounds

    @cached_property
    def alive(self) -> list[bool]:
        """For each state, whether it can finish with any count."""
        alive: list[bool] = (self.layers[:, :, COST].min(axis=0) < NEVER).tolist()
        return alive


def plan_rules(rules: list[RuleAutomaton]) -> list[Plan]:
    """Returns a plan for each rule. A rule is planned again whenever a callee gets cheaper."""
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
        plans[number] = _plan_rule(rules[number], rules, costs)
        if plans[number].cost < costs[number]:
            costs[number] = plans[number].cost
            stale = [caller for caller in callers[number] if caller not in queued]
            pending += stale
            queued.update(stale)
    return [plans[number] for number in range(len(rules))]


def _plan_rule(rule: RuleAutomaton, rules: list[RuleAutomaton], rule_costs: Ints) -> Plan:
    if rule.has_ticks and not rule.callees:
        with locate_errors(rule.place):
            shared = _build_shared_plan((rule.dfa, rule.least, rule.most))
        return replace(shared, layers=shared.layers.copy())  # the caller may modify the moves
    plan = _build_plan(rule, rule_costs)
    if rule.least > 1 and plan.cost < NEVER and any(rules[at].distinct for at in rule.callees):
        return replace(
            plan, cost=max(plan.cost, _bound_distinct_cost(rule, plan, rules, rule_costs))
        )
    return plan


def _bound_distinct_cost(
    rule: RuleAutomaton, plan: Plan, rules: list[RuleAutomaton], rule_costs: Ints
) -> int:
    """Returns a lower bound on the cost of `rule.least` different texts and what follows each.

    A plan takes the cheapest text again and again. Without this bound, an object that requires a
    key whose value is that same object would seem able to finish.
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


@memoize(64)
def _build_shared_plan(key: tuple[Dfa, int, int]) -> Plan:
    """Plans a rule without calls. Cached, since most grammars have the same number rules."""
    return _build_plan(RuleAutomaton(*key, False, "", is_list=False), np.zeros(0, np.int32))


def _build_plan(rule: RuleAutomaton, rule_costs: Ints) -> Plan:
    size, workspace = rule.dfa.state_count, allocate_workspace(4, rule.dfa.size)

    def build_layer(before: Ints) -> Ints:
        layer = np.empty((size, 2), np.int32)
        poll_interrupt(30 + rule.dfa.size // 8)
        call_kernel(_fill_layer, rule.dfa.packed, rule_costs, before, layer, workspace)
        return layer

    layers = [build_layer(_NO_LAYER)]
    if not rule.has_ticks:
        cost = int(layers[0][0, COST]) if rule.least == 0 <= rule.most else NEVER
        return Plan(layers[0][np.newaxis], 0, cost)

    budget = CompileBudget(rule.place)
    budget.allow_literal(size)
    layer_of_set: dict[int, int] = {}
    covered = 0  # bitset of the states that can finish in a layer from `least` on
    while True:
        finishers = int.from_bytes(np.packbits(layers[-1][:, COST] < NEVER).tobytes(), "big")
        last = len(layers) - 1
        if finishers in layer_of_set:
            loop = layer_of_set[finishers]
            break
        # Lookups want the fewest ticks within bounds, which no later layer can provide.
        if last >= rule.most or (last >= rule.least and not finishers & ~covered):
            loop = last
            break
        layer_of_set[finishers] = len(layers)
        if last >= rule.least:
            covered |= finishers
        budget.spend(3 * size)
        layers.append(build_layer(layers[-1]))
    stacked = np.array(layers)
    costs = stacked[:, 0, COST].tolist()
    return Plan(stacked, loop, get_bounded_cost(rule.least, rule.most, costs, loop))


@kernel
def _fill_layer(
    dfa: PackedDfa, rule_costs: Ints, before: Ints, layer: Ints, workspace: Workspace
) -> None:
    """Fills `layer` by Dijkstra's algorithm, run backwards.

    Paths end with a tick into the previous layer, `before`. If that is empty, they end at a final
    state.
    """
    latest, previous, sources, heap = workspace[0], workspace[1], workspace[2], workspace[3]
    link_incoming_edges(dfa, latest, previous, sources)
    heap[0] = 0
    for state in range(len(layer)):
        is_end = dfa.finals[state] != 0 and len(before) == 0
        layer[state, COST], layer[state, MOVE] = 0 if is_end else NEVER, STOP
    reached, ticks = (before, 1) if len(before) else (layer, 0)
    for number in range(len(dfa.edges)):
        edge = dfa.edges[number]
        if edge.tick == ticks:
            _push_edge(heap, dfa, number, reached[edge.target, COST], rule_costs)
    while heap[0]:
        entry = pop(heap)
        state = sources[entry & _EDGE_MASK]
        if layer[state, COST] == NEVER:
            layer[state, COST], layer[state, MOVE] = entry >> 32, entry & _EDGE_MASK
            number = latest[state]
            while number != NONE:
                if not dfa.edges[number].tick and layer[sources[number], COST] == NEVER:
                    _push_edge(heap, dfa, number, entry >> 32, rule_costs)
                number = previous[number]


@inner
def _push_edge(heap: Buffer, dfa: PackedDfa, number: int, onward: int, rule_costs: Ints) -> None:
    edge = dfa.edges[number]
    callee = 0 if edge.low < CALL else rule_costs[edge.low - CALL]
    if callee < NEVER and onward < NEVER:
        cost = min(1 + callee + onward, NEVER - 1)
        push(heap, cost << 32 | _is_control(edge.low, edge.high) << _EDGE_BITS | number)


@inlined
def _is_control(low: int, high: int) -> int:
    """Breaks ties between edges, so that a completion avoids control characters if it can."""
    return int(high < 0x20 or low == 0x7F)


def get_bounded_cost(least: int, most: int, costs: list[int], loop: int) -> int:
    """Returns the cost of the path with the fewest ticks from `least` to `most`, or NEVER.

    `costs` has one entry per layer. Past the last layer, each cycle adds what the last one added.
    """
    period = len(costs) - loop
    for ticks in range(least, min(most, least + len(costs)) + 1):
        rounds = max(0, (ticks - loop) // period)
        cost = costs[ticks - rounds * period]
        if cost < NEVER:
            growth = costs[-1] - costs[loop - 1] if rounds else 0
            return min(cost + rounds * max(growth, period), NEVER - 1)
    return NEVER


def prefer_fewest_tokens(
    rule: RuleAutomaton, plan: Plan, count_tokens: Callable[[str], int]
) -> None:
    """Redirects the plan of a list of literals to the one with the fewest tokens.

    In bytes, `N/A` is shorter than `minutes`, but reserving three tokens for it would cut off
    answers that fit the budget. Only the moves change: the costs stay in bytes.
    """
    if not rule.is_list:
        return
    dfa, layer = rule.dfa, plan.layers[0]
    texts = list(islice(_iter_shortest_first(dfa, layer[:, COST]), _MAX_CANDIDATES))
    if len(texts) < 2:
        return
    state = 0
    for byte in min(texts, key=lambda text: count_tokens(text.decode())):
        move, edge = next(it for it in enumerate(dfa.get_edges(state)) if it[1][1] >= byte)
        layer[state, MOVE] = dfa.packed.starts[state] + move
        state = edge[2]
    layer[state, MOVE] = STOP


def _iter_shortest_first(dfa: Dfa, costs: Ints) -> Iterator[bytes]:
    """Yields the DFA's texts from the shortest up, by A* search with the plan's exact costs."""
    heap = [(0, b"", 0)]
    for _ in range(_MAX_PREFIXES):
        if not heap:
            return
        _, text, state = heappop(heap)
        if dfa.packed.finals[state]:
            yield text
        for low, high, target, _ in dfa.get_edges(state):
            if (cost := costs.item(target)) < NEVER:
                for byte in range(low, high + 1):
                    heappush(heap, (len(text) + cost, text + bytes([byte]), target))
