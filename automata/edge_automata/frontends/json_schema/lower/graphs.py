"""Builds an `ir.Graph` by breadth-first search from a start state and a transition function."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

from edge_automata import ir
from edge_automata.fsm.compile_budget import CompileBudget, poll_interrupt

State = TypeVar("State", bound=Hashable)
Transitions = Callable[[State], Iterable[tuple[ir.Expr, State | None]]]
"""Gives the label and target of each edge that leaves a state. The target None accepts."""

_EDGE_STEPS = 20
"""The cost of one edge, in steps of the compile's work limit."""
EDGE_COMPILE_STEPS = 250
"""The cost of making an automaton of one graph edge, in steps of the compile's work limit."""


def build_graph(start: State, transitions: Transitions[State], work: CompileBudget) -> ir.Graph:
    """Returns the graph of the states that `start` reaches, and charges each edge to `work`."""
    edges = []
    for edge in _iter_edges(start, transitions):
        work.spend(_EDGE_STEPS)
        edges.append(edge)
    return ir.Graph(tuple(edges), (1,))


def build_bounded_graph(
    start: State, transitions: Transitions[State], max_edges: int
) -> ir.Graph | None:
    """Returns the graph, or None if it exceeds `max_edges`. The work limit is not charged."""
    edges = []
    for edge in _iter_edges(start, transitions):
        poll_interrupt(_EDGE_STEPS)
        edges.append(edge)
        if len(edges) > max_edges:
            return None
    return ir.Graph(tuple(edges), (1,))


def _iter_edges(
    start: State, transitions: Transitions[State]
) -> Iterator[tuple[int, ir.Expr, int]]:
    numbers: dict[State | None, int] = {start: 0, None: 1}
    states = [start]
    for state in states:
        source = numbers[state]
        for label, target in transitions(state):
            if target is not None and target not in numbers:
                numbers[target] = len(numbers)
                states.append(target)
            yield source, label, numbers[target]
