"""The subset construction, which turns an NFA into a DFA whose states are sets of NFA nodes.

A *move set* is the set of nodes that one symbol leads to. Its epsilon closure is a DFA state. Both
are interned, so that each closure is computed once.
"""

from edge_automata.fsm.compile_budget import STATE_STEPS, CompileBudget
from edge_automata.fsm.dfa import Dfa, PackedDfa, add_edge, add_state, build_dfa
from edge_automata.fsm.nfa import TICK, ExprNfa
from edge_automata.jit import interner
from edge_automata.jit.arrays import LOW_HALF, NONE, Records, Workspace, fill, pop, push
from edge_automata.jit.dispatch import inner, kernel

_READS, _EPSILONS, _PREVIOUS = range(3)  # each node's arcs, in two linked lists
_VISITED, _PENDING, _NODE_HEAP, _ARC_HEAP, _ACTIVE, _TRANSITIONS, _SUBSETS = range(3, 10)
_MOVE_SETS = _SUBSETS + interner.BUFFER_COUNT


def build_subset_dfa(nfa: ExprNfa, budget: CompileBudget) -> Dfa:
    arcs = nfa.get_arcs()
    capacity = 4 * (len(arcs) + nfa.size)
    return build_dfa(
        _build_subsets,
        (arcs, nfa.size, nfa.final),
        _MOVE_SETS + interner.BUFFER_COUNT,
        capacity,
        budget,
    )


@kernel
def _build_subsets(
    arcs: Records, nodes: int, final: int, out: PackedDfa, workspace: Workspace, limit: int
) -> tuple[int, int]:
    subsets, move_sets = workspace[_SUBSETS:_MOVE_SETS], workspace[_MOVE_SETS:]
    for buffer in (_READS, _EPSILONS, _VISITED):
        fill(workspace[buffer], nodes, NONE)
    for arc in range(len(arcs)):
        chain, source = _EPSILONS if arcs[arc].low < 0 else _READS, arcs[arc].source
        workspace[_PREVIOUS, arc] = workspace[chain, source]
        workspace[chain, source] = arc
    workspace[_NODE_HEAP, 0] = workspace[_ARC_HEAP, 0] = 0
    interner.clear(subsets)
    interner.clear(move_sets)
    interner.append(move_sets, 0)
    state, steps = 0, _take_closure(arcs, final, workspace)[1]
    while state < interner.count(subsets) and steps <= limit:
        is_final = False
        for index in range(
            interner.get_start(subsets, state), interner.get_start(subsets, state + 1)
        ):
            node = subsets[interner.ITEMS, index]
            is_final |= node == final
            arc = workspace[_READS, node]
            while arc != NONE:
                push(workspace[_ARC_HEAP], arcs[arc].low << 32 | arc)
                arc = workspace[_PREVIOUS, arc]
        add_state(out, state, int(is_final))
        steps += STATE_STEPS + _add_edges(arcs, final, out, workspace, state, limit - steps)
        state += 1
    return state, steps


@inner
def _add_edges(
    arcs: Records, final: int, out: PackedDfa, workspace: Workspace, state: int, limit: int
) -> int:
    """Adds an edge for each symbol range in which the same arcs apply. Returns the steps taken.

    The state's arcs are in `_ARC_HEAP`, ordered by their first symbol.
    """
    heap, active = workspace[_ARC_HEAP], workspace[_ACTIVE]
    steps = size = low = 0
    while (size or heap[0]) and steps <= limit:
        if not size:
            low = heap[1] >> 32
        while heap[0] and heap[1] >> 32 == low:
            active[size] = pop(heap) & LOW_HALF
            size += 1
        high = (heap[1] >> 32) - 1 if heap[0] else LOW_HALF
        for index in range(size):
            high = min(high, arcs[active[index]].high)
            interner.append(workspace[_MOVE_SETS:], arcs[active[index]].target)
        transition, reached = _take_closure(arcs, final, workspace)
        add_edge(out, state, low, high, transition >> 1, transition & 1)
        steps += size + reached
        low, before, size = high + 1, size, 0
        for index in range(before):
            active[size] = active[index]
            size += arcs[active[index]].high >= low
    return steps


@inner
def _take_closure(arcs: Records, final: int, workspace: Workspace) -> tuple[int, int]:
    """Interns the current move set and finds its epsilon closure.

    Returns `2 * state + tick`, and the number of nodes visited.
    """
    subsets, move_sets = workspace[_SUBSETS:_MOVE_SETS], workspace[_MOVE_SETS:]
    visited, pending, kept = workspace[_VISITED], workspace[_PENDING], workspace[_NODE_HEAP]
    new = interner.count(move_sets)
    move_set = interner.intern(move_sets)
    if move_set != new:
        return int(workspace[_TRANSITIONS, move_set]), 0
    size = 0
    for index in range(interner.get_start(move_sets, new), interner.get_start(move_sets, new + 1)):
        pending[size] = node = move_sets[interner.ITEMS, index]
        size += visited[node] != new
        visited[node] = new
    index = tick = 0
    while index < size:
        node = pending[index]
        if node == final or workspace[_READS, node] != NONE:
            push(kept, node)
        arc = workspace[_EPSILONS, node]
        while arc != NONE:
            tick |= arcs[arc].low == TICK
            pending[size] = target = arcs[arc].target
            size += visited[target] != new
            visited[target] = new
            arc = workspace[_PREVIOUS, arc]
        index += 1
    while kept[0]:
        interner.append(subsets, pop(kept))
    workspace[_TRANSITIONS, new] = transition = 2 * interner.intern(subsets) + tick
    return transition, size
