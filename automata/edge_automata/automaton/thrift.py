"""Making the plan of a list of texts cheap in tokens, which is what a budget counts.

By bytes, `N/A` is cheaper than `minutes`. A witness that held three tokens back for it would cut
answers that fit.
"""

from collections.abc import Callable

from edge_automata.automaton.plan import NEVER, STOP, Plan
from edge_automata.automaton.rules import RuleAutomaton

_PREFIXES = 4096
_TEXTS = 256
"""How much of a long list is compared, shortest first."""


def prefer_fewest_tokens(rule: RuleAutomaton, plan: Plan, count: Callable[[str], int]) -> None:
    """Points the plan along the listed text of the fewest tokens. Its costs stay in bytes."""
    edges = rule.dfa.edges
    if not rule.is_list:
        return
    layer = plan.layers[0]
    prefixes: list[tuple[int, bytes]] = [(0, b"")]
    texts = []
    for state, text in prefixes:
        if rule.dfa.finals[state]:
            texts.append(text)
        if len(texts) == _TEXTS:
            break
        for low, high, target, _ in edges[state] if len(prefixes) < _PREFIXES else ():
            if layer.costs[target] < NEVER:
                prefixes += [(target, text + bytes([byte])) for byte in range(low, high + 1)]
    if len(texts) < 2:
        return
    moves, state = {}, 0
    for byte in min(texts, key=lambda text: count(text.decode())):
        moves[state] = next(move for move, edge in enumerate(edges[state]) if edge[1] >= byte)
        state = edges[state][moves[state]][2]
    for source, move in {**moves, state: STOP}.items():
        layer.moves[source] = move
