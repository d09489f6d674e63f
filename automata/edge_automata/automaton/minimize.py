"""The smallest automaton for a language, by partition refinement.

Invariant: the states of a block that are not `dirty` all lead, on each symbol, into the same
blocks. So each round looks only at the states just before those that moved.
"""

from edge_automata.automaton.algebra import Dfa, Edge, joined
from edge_automata.automaton.work import pass_time

_DEAD = -1


def minimize(dfa: Dfa) -> Dfa:
    """Also drops the states that cannot finish, and numbers the rest breadth first."""
    sources: list[list[int]] = [[] for _ in dfa.edges]
    for state, edges in enumerate(dfa.edges):
        for edge in edges:
            sources[edge[2]].append(state)

    blocks = [1 if final else _DEAD for final in dfa.finals]
    live = [state for state, final in enumerate(dfa.finals) if final]
    finals = len(live)
    for state in live:
        for source in sources[state]:
            if blocks[source] == _DEAD:
                blocks[source] = 0
                live.append(source)
    if blocks[0] == _DEAD:
        return Dfa([[]], [False])

    sizes = [len(live) - finals, finals]
    dirty = set(live)
    while dirty:
        splits: dict[int, dict[tuple[Edge, ...], list[int]]] = {}
        for state in dirty:
            if sizes[blocks[state]] > 1:
                pass_time(10 + len(dfa.edges[state]))
                signature = tuple(_edges_to_blocks(dfa.edges[state], blocks))
                splits.setdefault(blocks[state], {}).setdefault(signature, []).append(state)
        dirty = set()
        for block, by_signature in splits.items():
            groups = sorted(by_signature.values(), key=len)
            if sum(map(len, groups)) == sizes[block]:
                groups.pop()
            for group in groups:
                for state in group:
                    blocks[state] = len(sizes)
                    dirty.update(sources[state])
                sizes[block] -= len(group)
                sizes.append(len(group))
    return breadth_first(dfa, blocks, 0)


def _edges_to_blocks(edges: list[Edge], blocks: list[int]) -> list[Edge]:
    mapped = [(low, high, blocks[to], tick) for low, high, to, tick in edges if blocks[to] != _DEAD]
    return joined(mapped) if len(mapped) > 1 else mapped


def breadth_first(dfa: Dfa, blocks: list[int], start: int) -> Dfa:
    """One state for each block, numbered from `start`."""
    kept = [start]
    numbers = {_DEAD: _DEAD, blocks[start]: 0}
    for state in kept:
        for edge in dfa.edges[state]:
            if blocks[edge[2]] not in numbers:
                numbers[blocks[edge[2]]] = len(kept)
                kept.append(edge[2])
    renumbered = [numbers.get(block, _DEAD) for block in blocks]
    return Dfa(
        [_edges_to_blocks(dfa.edges[state], renumbered) for state in kept],
        [dfa.finals[state] for state in kept],
    )
