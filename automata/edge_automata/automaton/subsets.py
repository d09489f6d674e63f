"""The subset construction: a deterministic automaton whose states are sets of an NFA's nodes."""

from edge_automata.automaton import register
from edge_automata.automaton.algebra import Dfa, Packed, add_edge, add_state, build
from edge_automata.automaton.nfa import TICK, Nfa
from edge_automata.automaton.scratch import LOW_HALF, NONE, Lanes, fill, pop, push
from edge_automata.automaton.work import STATE_STEPS, Work
from edge_automata.kernels.jit import inner, kernel
from edge_automata.tables.layout import Records

_READS, _SKIPS, _PREVIOUS = range(3)  # the arcs of each node, in two chains
_MARKS, _PENDING, _NODE_HEAP, _ARC_HEAP, _ACTIVE, _WAYS, _SUBSETS = range(3, 10)
_ARRIVALS = _SUBSETS + register.LANES


def subset_dfa(nfa: Nfa, work: Work) -> Dfa:
    arcs = nfa.arcs()
    room = 4 * (len(arcs) + nfa.size)
    return build(_subsets, (arcs, nfa.size, nfa.final), _ARRIVALS + register.LANES, room, work)


@kernel
def _subsets(
    arcs: Records, nodes: int, final: int, out: Packed, lanes: Lanes, limit: int
) -> tuple[int, int]:
    subsets, arrivals = lanes[_SUBSETS:_ARRIVALS], lanes[_ARRIVALS:]
    for lane in (_READS, _SKIPS, _MARKS):
        fill(lanes[lane], nodes, NONE)
    for arc in range(len(arcs)):
        chain, source = _SKIPS if arcs[arc].low < 0 else _READS, arcs[arc].source
        lanes[_PREVIOUS, arc] = lanes[chain, source]
        lanes[chain, source] = arc
    lanes[_NODE_HEAP, 0] = lanes[_ARC_HEAP, 0] = 0
    register.clear(subsets)
    register.clear(arrivals)
    register.add(arrivals, 0)
    state, steps = 0, _arrive(arcs, final, lanes)[1]
    while state < register.count(subsets) and steps <= limit:
        is_final = False
        for index in range(register.start(subsets, state), register.start(subsets, state + 1)):
            node = subsets[register.ITEMS, index]
            is_final |= node == final
            arc = lanes[_READS, node]
            while arc != NONE:
                push(lanes[_ARC_HEAP], arcs[arc].low << 32 | arc)
                arc = lanes[_PREVIOUS, arc]
        add_state(out, state, int(is_final))
        steps += STATE_STEPS + _add_edges(arcs, final, out, lanes, state, limit - steps)
        state += 1
    return state, steps


@inner
def _add_edges(arcs: Records, final: int, out: Packed, lanes: Lanes, state: int, limit: int) -> int:
    """Sweeps the heap of arcs, for the ranges in which the same ones apply. Returns its steps."""
    heap, active = lanes[_ARC_HEAP], lanes[_ACTIVE]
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
            register.add(lanes[_ARRIVALS:], arcs[active[index]].target)
        way, reached = _arrive(arcs, final, lanes)
        add_edge(out, state, low, high, way >> 1, way & 1)
        steps += size + reached
        low, before, size = high + 1, size, 0
        for index in range(before):
            active[size] = active[index]
            size += arcs[active[index]].high >= low
    return steps


@inner
def _arrive(arcs: Records, final: int, lanes: Lanes) -> tuple[int, int]:
    """For the open list of `_ARRIVALS`: `2 * state + tick`, and the nodes visited to find it."""
    subsets, arrivals = lanes[_SUBSETS:_ARRIVALS], lanes[_ARRIVALS:]
    marks, pending, kept = lanes[_MARKS], lanes[_PENDING], lanes[_NODE_HEAP]
    new = register.count(arrivals)
    arrival = register.close(arrivals)
    if arrival != new:
        return int(lanes[_WAYS, arrival]), 0
    size = 0
    for index in range(register.start(arrivals, new), register.start(arrivals, new + 1)):
        pending[size] = node = arrivals[register.ITEMS, index]
        size += marks[node] != new
        marks[node] = new
    index = tick = 0
    while index < size:
        node = pending[index]
        if node == final or lanes[_READS, node] != NONE:
            push(kept, node)
        arc = lanes[_SKIPS, node]
        while arc != NONE:
            tick |= arcs[arc].low == TICK
            pending[size] = target = arcs[arc].target
            size += marks[target] != new
            marks[target] = new
            arc = lanes[_PREVIOUS, arc]
        index += 1
    while kept[0]:
        register.add(subsets, pop(kept))
    lanes[_WAYS, new] = way = 2 * register.close(subsets) + tick
    return way, size
