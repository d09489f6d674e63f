"""Making witnesses spell a required phrase as it was typed."""

from edge_automata.automaton.plan import COST, MOVE, NEVER, STOP, Plan
from edge_automata.automaton.rules import RuleAutomaton


def prefer_as_typed(rule: RuleAutomaton, plan: Plan, typed: list[list[int]]) -> None:
    """Of equally cheap moves, plans one on a byte in `typed`, which has some for each state.

    Otherwise a witness would spell a required phrase in capitals, which come first.
    """
    for state, wanted in enumerate(typed):
        if not wanted:
            continue
        edges = list(enumerate(rule.dfa.edges_of(state), rule.dfa.packed.starts[state]))
        moves = [
            (move, target, tick)
            for byte in wanted
            for move, (low, high, target, tick) in edges
            if low == high == byte
        ]
        for ticks, layer in enumerate(plan.layers):
            if layer[state, MOVE] == STOP or layer[state, COST] == NEVER:
                continue
            for move, target, tick in reversed(moves):
                if tick <= ticks and plan.layers[ticks - tick, target, COST] < layer[state, COST]:
                    layer[state, MOVE] = move
