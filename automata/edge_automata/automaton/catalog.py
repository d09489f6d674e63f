"""The minimal automaton of a list of texts, built straight from their sorted order.

Once a text leaves the path of the one before it, the rest of that path can gain no edge. So its
states are final in shape, and each is merged with any equal state that exists.
"""

from collections.abc import Iterable

from edge_automata.automaton.algebra import Dfa, Edge, joined
from edge_automata.automaton.minimize import breadth_first
from edge_automata.automaton.work import pass_time


def catalog_dfa(texts: Iterable[str]) -> Dfa:
    states: dict[tuple[bool, tuple[Edge, ...]], int] = {}
    finals = [False]  # for each prefix of `previous`
    edges: list[list[Edge]] = [[]]
    previous = ""

    def close() -> int:
        own = edges.pop()
        shape = (finals.pop(), tuple(joined(own) if len(own) > 1 else own))
        return states.setdefault(shape, len(states))

    def back_up(length: int) -> None:
        for symbol in map(ord, reversed(previous[length:])):
            target = close()
            edges[-1].append((symbol, symbol, target, 0))

    for text in sorted(texts):
        pass_time(8 * len(text))
        shared = 0
        while shared < len(previous) and previous[shared] == text[shared]:
            shared += 1
        back_up(shared)
        for _ in range(len(text) - shared):
            finals.append(False)
            edges.append([])
        finals[-1], previous = True, text
    back_up(0)
    start = close()
    dfa = Dfa([list(own) for _, own in states], [final for final, _ in states])
    return breadth_first(dfa, list(range(len(states))), start)
