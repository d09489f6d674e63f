"""DFA minimization by partition refinement.

Invariant: on each symbol, all states of a block that are not `dirty` lead into the same block. So
each round looks only at the predecessors of the states that changed block.
"""

from edge_automata.fsm.compile_budget import CompileBudget
from edge_automata.fsm.dfa import (
    Dfa,
    PackedDfa,
    add_edge,
    add_state,
    build_dfa,
    link_incoming_edges,
)
from edge_automata.jit import interner
from edge_automata.jit.arrays import NONE, Buffer, Workspace, fill
from edge_automata.jit.dispatch import inner, kernel

_DEAD = -1
_LATEST, _PREVIOUS, _SOURCES, _BLOCKS, _DIRTY, _SIZES, _CANDIDATES, _GROUPS = range(8)
_MEMBERS, _TOUCHED, _LARGEST, _DESTINATIONS, _SIGNATURES = range(8, 13)


def minimize(dfa: Dfa) -> Dfa:
    """Returns the minimal DFA, without dead states and numbered breadth first."""
    return build_dfa(
        _minimize,
        (dfa.packed,),
        _SIGNATURES + interner.BUFFER_COUNT,
        3 * dfa.size,
        CompileBudget(""),
    )


@kernel
def _minimize(dfa: PackedDfa, out: PackedDfa, workspace: Workspace, limit: int) -> tuple[int, int]:
    blocks, dirty, sizes = workspace[_BLOCKS], workspace[_DIRTY], workspace[_SIZES]
    link_incoming_edges(dfa, workspace[_LATEST], workspace[_PREVIOUS], workspace[_SOURCES])
    size = 0
    for state in range(len(dfa.finals)):
        blocks[state] = 1 if dfa.finals[state] else _DEAD
        dirty[size] = state
        size += dfa.finals[state]
    finals, index = size, 0
    while index < size:
        edge = workspace[_LATEST, dirty[index]]
        while edge != NONE:
            source = workspace[_SOURCES, edge]
            if blocks[source] == _DEAD:
                blocks[source], dirty[size] = 0, source
                size += 1
            edge = workspace[_PREVIOUS, edge]
        index += 1
    if blocks[0] == _DEAD:
        add_state(out, 0, 0)
        return 1, 0

    sizes[0], sizes[1], block_count = size - finals, finals, 2
    while size:
        size = _group(dfa, workspace, size)
        size, block_count = _split(workspace, size, block_count)
    fill(sizes, block_count, NONE)
    return _write_states(dfa, blocks, dirty, sizes, out), 0


@inner
def _group(dfa: PackedDfa, workspace: Workspace, size: int) -> int:
    """Groups the dirty states by their transitions. Returns how many of them may change block."""
    blocks, signatures = workspace[_BLOCKS], workspace[_SIGNATURES:]
    interner.clear(signatures)
    candidates = 0
    for index in range(size):
        state = workspace[_DIRTY, index]
        block = blocks[state]
        if workspace[_SIZES, block] == 1:
            continue
        interner.append(signatures, block)
        # Adjacent edges with the same effect count as one, so that equal states compare equal.
        end, transition = 0, _DEAD
        for number in range(dfa.starts[state], dfa.starts[state + 1]):
            edge = dfa.edges[number]
            if blocks[edge.target] != _DEAD:
                new_transition = 2 * blocks[edge.target] + edge.tick
                if edge.low != end or new_transition != transition:
                    interner.append(signatures, end << 32 | edge.low)
                    interner.append(signatures, new_transition)
                end, transition = edge.high + 1, new_transition
        interner.append(signatures, end)
        workspace[_MEMBERS, interner.count(signatures)] = 0
        group = interner.intern(signatures)
        workspace[_MEMBERS, group] += 1
        workspace[_CANDIDATES, candidates], workspace[_GROUPS, candidates] = state, group
        workspace[_TOUCHED, block], workspace[_LARGEST, block] = 0, group
        workspace[_DESTINATIONS, group] = NONE
        candidates += 1
    return candidates


@inner
def _split(workspace: Workspace, candidates: int, block_count: int) -> tuple[int, int]:
    """Gives each group its own block. Returns the new numbers of dirty states and of blocks."""
    blocks, sizes, members = workspace[_BLOCKS], workspace[_SIZES], workspace[_MEMBERS]
    for index in range(candidates):
        block, group = blocks[workspace[_CANDIDATES, index]], workspace[_GROUPS, index]
        workspace[_TOUCHED, block] += 1
        if members[group] > members[workspace[_LARGEST, block]]:
            workspace[_LARGEST, block] = group
        if workspace[_TOUCHED, block] == sizes[block]:  # no other state keeps the block
            workspace[_DESTINATIONS, workspace[_LARGEST, block]] = block
    dirtied = workspace[_SIGNATURES:]
    interner.clear(dirtied)
    for index in range(candidates):
        state, group = workspace[_CANDIDATES, index], workspace[_GROUPS, index]
        if workspace[_DESTINATIONS, group] == NONE:
            workspace[_DESTINATIONS, group], sizes[block_count] = block_count, members[group]
            sizes[blocks[state]] -= members[group]
            block_count += 1
        if workspace[_DESTINATIONS, group] != blocks[state]:
            blocks[state] = workspace[_DESTINATIONS, group]
            edge = workspace[_LATEST, state]
            while edge != NONE:
                interner.append(dirtied, workspace[_SOURCES, edge])
                workspace[_DIRTY, interner.intern(dirtied)] = workspace[_SOURCES, edge]
                edge = workspace[_PREVIOUS, edge]
    return interner.count(dirtied), block_count


@inner
def _write_states(
    dfa: PackedDfa, blocks: Buffer, kept: Buffer, numbers: Buffer, out: PackedDfa
) -> int:
    """Writes one state per block, breadth first, and returns how many. `numbers` starts as NONE."""
    kept[0] = numbers[blocks[0]] = state = 0
    size = 1
    while state < size:
        member = kept[state]
        add_state(out, state, dfa.finals[member])
        for number in range(dfa.starts[member], dfa.starts[member + 1]):
            edge = dfa.edges[number]
            block = blocks[edge.target]
            if block != _DEAD:
                if numbers[block] == NONE:
                    numbers[block], kept[size] = size, edge.target
                    size += 1
                add_edge(out, state, edge.low, edge.high, numbers[block], edge.tick)
        state += 1
    return size
