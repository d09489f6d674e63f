"""Graphs that are found by exploring states, and the budget that they share."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from edge_automata import ir
from edge_automata.errors import GrammarError

State = TypeVar("State", bound=Hashable)


@dataclass
class Budget:
    edges: int

    def spend(self, refusal: GrammarError) -> None:
        self.edges -= 1
        if self.edges < 0:
            raise refusal


def explore(
    start: State,
    moves: Callable[[State], Iterable[tuple[ir.Expr, State | None]]],
    budget: Budget,
    refusal: GrammarError,
) -> ir.Graph:
    """The paths from `start` that end with a move to None."""
    numbers: dict[State | None, int] = {start: 0, None: 1}
    states = [start]
    edges = []
    for state in states:
        source = numbers[state]
        for label, target in moves(state):
            budget.spend(refusal)
            if target is not None and target not in numbers:
                numbers[target] = len(numbers)
                states.append(target)
            edges.append((source, label, numbers[target]))
    return ir.Graph(tuple(edges), (1,))
