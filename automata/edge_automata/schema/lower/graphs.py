"""Graphs that are found by exploring states."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

from edge_automata import ir
from edge_automata.automaton.work import Work, pass_time

State = TypeVar("State", bound=Hashable)
Moves = Callable[[State], Iterable[tuple[ir.Expr, State | None]]]

_EDGE_STEPS = 20


def explore(start: State, moves: Moves[State], work: Work) -> ir.Graph:
    """The paths from `start` that end with a move to None."""
    edges = []
    for edge in _edges(start, moves):
        work.spend(_EDGE_STEPS)
        edges.append(edge)
    return ir.Graph(tuple(edges), (1,))


def explore_within(start: State, moves: Moves[State], most: int) -> ir.Graph | None:
    """As `explore`, but None if there are over `most` edges. The compile's meter is not charged."""
    edges = []
    for edge in _edges(start, moves):
        pass_time(_EDGE_STEPS)
        edges.append(edge)
        if len(edges) > most:
            return None
    return ir.Graph(tuple(edges), (1,))


def _edges(start: State, moves: Moves[State]) -> Iterator[tuple[int, ir.Expr, int]]:
    numbers: dict[State | None, int] = {start: 0, None: 1}
    states = [start]
    for state in states:
        source = numbers[state]
        for label, target in moves(state):
            if target is not None and target not in numbers:
                numbers[target] = len(numbers)
                states.append(target)
            yield source, label, numbers[target]
