"""Graphs that are found by exploring states."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from edge_automata import ir
from edge_automata.automaton.work import Work

State = TypeVar("State", bound=Hashable)

_EDGE_STEPS = 20


def explore(
    start: State,
    moves: Callable[[State], Iterable[tuple[ir.Expr, State | None]]],
    work: Work,
) -> ir.Graph:
    """The paths from `start` that end with a move to None."""
    numbers: dict[State | None, int] = {start: 0, None: 1}
    states = [start]
    edges = []
    for state in states:
        source = numbers[state]
        for label, target in moves(state):
            work.spend(_EDGE_STEPS)
            if target is not None and target not in numbers:
                numbers[target] = len(numbers)
                states.append(target)
            edges.append((source, label, numbers[target]))
    return ir.Graph(tuple(edges), (1,))
