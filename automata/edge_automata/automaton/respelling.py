"""An automaton over characters as IR again, with each character as a format writes it."""

from collections import defaultdict
from collections.abc import Callable

from edge_automata import ir
from edge_automata.automaton.algebra import Dfa
from edge_automata.ranges import Ranges


def respelled(dfa: Dfa, spell: Callable[[Ranges], ir.Expr], *, ticks: bool) -> ir.Graph:
    """`spell` gives the ways to write one of a set. `ticks` counts each, however it is written."""
    edges = []
    for state, moves in enumerate(dfa.edges):
        by_target = defaultdict(list)
        for low, high, target, _ in moves:
            by_target[target].append((low, high))
        for target, members in by_target.items():
            label = spell(tuple(members))
            edges.append((state, ir.seq(label, ir.Tick()) if ticks else label, target))
    return ir.Graph(tuple(edges), tuple(state for state, final in enumerate(dfa.finals) if final))
