"""Making the plan of a list of texts cheap in tokens, which is what a budget counts.

By bytes, `N/A` is cheaper than `minutes`. A witness that held three tokens back for it would cut
answers that fit.
"""

from collections.abc import Callable, Iterator
from heapq import heappop, heappush
from itertools import islice

from edge_automata.automaton.algebra import Dfa
from edge_automata.automaton.plan import COST, MOVE, NEVER, STOP, Plan
from edge_automata.automaton.rules import RuleAutomaton
from edge_automata.tables.layout import Ints

_PREFIXES = 512
_TEXTS = 64
"""How much of a long list is compared, shortest first."""


def prefer_fewest_tokens(rule: RuleAutomaton, plan: Plan, count: Callable[[str], int]) -> None:
    """Points the plan along the listed text of the fewest tokens. Its costs stay in bytes."""
    if not rule.is_list:
        return
    dfa, layer = rule.dfa, plan.layers[0]
    texts = list(islice(_shortest_first(dfa, layer[:, COST]), _TEXTS))
    if len(texts) < 2:
        return
    state = 0
    for byte in min(texts, key=lambda text: count(text.decode())):
        move, edge = next(it for it in enumerate(dfa.edges_of(state)) if it[1][1] >= byte)
        layer[state, MOVE] = dfa.packed.starts[state] + move
        state = edge[2]
    layer[state, MOVE] = STOP


def _shortest_first(dfa: Dfa, costs: Ints) -> Iterator[bytes]:
    """The plan's costs are the bytes still to come, so each prefix visited leads to a next text."""
    heap = [(0, b"", 0)]
    for _ in range(_PREFIXES):
        if not heap:
            return
        _, text, state = heappop(heap)
        if dfa.packed.finals[state]:
            yield text
        for low, high, target, _ in dfa.edges_of(state):
            if (cost := costs.item(target)) < NEVER:
                for byte in range(low, high + 1):
                    heappush(heap, (len(text) + cost, text + bytes([byte]), target))
