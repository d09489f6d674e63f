"""The smallest automaton for a language, by partition refinement.

Invariant: the states of a block that are not `dirty` all lead, on each symbol, into the same
blocks. So each round looks only at the states just before those that moved.
"""

from edge_automata.automaton import register
from edge_automata.automaton.algebra import Dfa, Packed, add_edge, add_state, build, chain_arrivals
from edge_automata.automaton.scratch import NONE, Lanes, fill
from edge_automata.automaton.work import Work
from edge_automata.kernels.jit import inner, kernel

_DEAD = -1
_LATEST, _PREVIOUS, _SOURCES, _BLOCKS, _DIRTY, _SIZES, _MOVERS, _GROUPS = range(8)
_MEMBERS, _TOUCHED, _LARGEST, _DESTINATIONS, _SIGNATURES = range(8, 13)


def minimize(dfa: Dfa) -> Dfa:
    """Also drops the states that cannot finish, and numbers the rest breadth first."""
    return build(_minimize, (dfa.packed,), _SIGNATURES + register.LANES, 3 * dfa.size, Work(""))


@kernel
def _minimize(dfa: Packed, out: Packed, lanes: Lanes, limit: int) -> tuple[int, int]:
    blocks, dirty, sizes = lanes[_BLOCKS], lanes[_DIRTY], lanes[_SIZES]
    chain_arrivals(dfa, lanes[_LATEST], lanes[_PREVIOUS], lanes[_SOURCES])
    size = 0
    for state in range(len(dfa.finals)):
        blocks[state] = 1 if dfa.finals[state] else _DEAD
        dirty[size] = state
        size += dfa.finals[state]
    finals, index = size, 0
    while index < size:
        edge = lanes[_LATEST, dirty[index]]
        while edge != NONE:
            source = lanes[_SOURCES, edge]
            if blocks[source] == _DEAD:
                blocks[source], dirty[size] = 0, source
                size += 1
            edge = lanes[_PREVIOUS, edge]
        index += 1
    if blocks[0] == _DEAD:
        add_state(out, 0, 0)
        return 1, 0

    sizes[0], sizes[1], block_count = size - finals, finals, 2
    while size:
        size = _group(dfa, lanes, size)
        size, block_count = _split(lanes, size, block_count)
    fill(sizes, block_count, NONE)
    return _breadth_first(dfa, blocks, dirty, sizes, out), 0


@inner
def _group(dfa: Packed, lanes: Lanes, size: int) -> int:
    """Groups the dirty states by where they lead. Returns how many, the `_MOVERS`, may move."""
    blocks, signatures = lanes[_BLOCKS], lanes[_SIGNATURES:]
    register.clear(signatures)
    movers = 0
    for index in range(size):
        state = lanes[_DIRTY, index]
        block = blocks[state]
        if lanes[_SIZES, block] == 1:
            continue
        register.add(signatures, block)
        # Where each run of symbols starts and how it leads on, so that cuts within one don't show.
        end, way = 0, _DEAD
        for number in range(dfa.starts[state], dfa.starts[state + 1]):
            edge = dfa.edges[number]
            if blocks[edge.target] != _DEAD:
                new_way = 2 * blocks[edge.target] + edge.tick
                if edge.low != end or new_way != way:
                    register.add(signatures, end << 32 | edge.low)
                    register.add(signatures, new_way)
                end, way = edge.high + 1, new_way
        register.add(signatures, end)
        lanes[_MEMBERS, register.count(signatures)] = 0
        group = register.close(signatures)
        lanes[_MEMBERS, group] += 1
        lanes[_MOVERS, movers], lanes[_GROUPS, movers] = state, group
        lanes[_TOUCHED, block], lanes[_LARGEST, block], lanes[_DESTINATIONS, group] = 0, group, NONE
        movers += 1
    return movers


@inner
def _split(lanes: Lanes, movers: int, block_count: int) -> tuple[int, int]:
    """Gives each group a block of its own. Returns the counts of dirty states and of blocks."""
    blocks, sizes, members = lanes[_BLOCKS], lanes[_SIZES], lanes[_MEMBERS]
    for index in range(movers):
        block, group = blocks[lanes[_MOVERS, index]], lanes[_GROUPS, index]
        lanes[_TOUCHED, block] += 1
        if members[group] > members[lanes[_LARGEST, block]]:
            lanes[_LARGEST, block] = group
        if lanes[_TOUCHED, block] == sizes[block]:  # no other state keeps the block
            lanes[_DESTINATIONS, lanes[_LARGEST, block]] = block
    dirtied = lanes[_SIGNATURES:]
    register.clear(dirtied)
    for index in range(movers):
        state, group = lanes[_MOVERS, index], lanes[_GROUPS, index]
        if lanes[_DESTINATIONS, group] == NONE:
            lanes[_DESTINATIONS, group], sizes[block_count] = block_count, members[group]
            sizes[blocks[state]] -= members[group]
            block_count += 1
        if lanes[_DESTINATIONS, group] != blocks[state]:
            blocks[state] = lanes[_DESTINATIONS, group]
            edge = lanes[_LATEST, state]
            while edge != NONE:
                register.add(dirtied, lanes[_SOURCES, edge])
                lanes[_DIRTY, register.close(dirtied)] = lanes[_SOURCES, edge]
                edge = lanes[_PREVIOUS, edge]
    return register.count(dirtied), block_count


@inner
def _breadth_first(dfa: Packed, blocks: Lanes, kept: Lanes, numbers: Lanes, out: Packed) -> int:
    """Writes one state for each block, and returns how many. All `numbers` start as NONE."""
    kept[0] = numbers[blocks[0]] = state = 0
    size = 1
    while state < size:
        own = kept[state]
        add_state(out, state, dfa.finals[own])
        for number in range(dfa.starts[own], dfa.starts[own + 1]):
            edge = dfa.edges[number]
            block = blocks[edge.target]
            if block != _DEAD:
                if numbers[block] == NONE:
                    numbers[block], kept[size] = size, edge.target
                    size += 1
                add_edge(out, state, edge.low, edge.high, numbers[block], edge.tick)
        state += 1
    return size
