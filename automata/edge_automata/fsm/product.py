"""The product construction, for the intersection or the difference of two DFAs."""

from edge_automata.fsm.compile_budget import STATE_STEPS, CompileBudget
from edge_automata.fsm.dfa import Dfa, PackedDfa, add_edge, add_state, build_dfa
from edge_automata.jit import interner
from edge_automata.jit.arrays import NONE, Workspace
from edge_automata.jit.dispatch import inner, kernel


def intersect(first: Dfa, second: Dfa, budget: CompileBudget, negated: bool = False) -> Dfa:
    """Returns a DFA for the texts that both match. If `negated`, `second` must not match."""
    args = (first.packed, second.packed, int(negated))
    return build_dfa(
        _build_product, args, interner.BUFFER_COUNT, 8 * (first.size + second.size), budget
    )


@inner
def _intern_pair(pairs: Workspace, one: int, other: int) -> int:
    interner.append(pairs, one)
    interner.append(pairs, other)
    return interner.intern(pairs)


@kernel
def _build_product(
    first: PackedDfa, second: PackedDfa, negated: int, out: PackedDfa, pairs: Workspace, limit: int
) -> tuple[int, int]:
    """Builds one state per pair of states. The second is NONE once its DFA has rejected."""
    interner.clear(pairs)
    _intern_pair(pairs, 0, 0)
    state = steps = 0
    while state < interner.count(pairs) and steps <= limit:
        one, other = pairs[interner.ITEMS, 2 * state], pairs[interner.ITEMS, 2 * state + 1]
        right = end = other_is_final = 0
        if other != NONE:
            right, end = second.starts[other], second.starts[other + 1]
            other_is_final = second.finals[other]
        add_state(out, state, first.finals[one] & (other_is_final ^ negated))
        steps += STATE_STEPS + end - right
        for left in range(first.starts[one], first.starts[one + 1]):
            steps += 1
            edge = first.edges[left]
            low = edge.low
            while low <= edge.high:
                while right < end and second.edges[right].high < low:
                    right += 1
                high, target = edge.high, NONE
                if right < end:
                    overlap = second.edges[right]
                    if overlap.low <= low:
                        high, target = min(high, overlap.high), overlap.target
                    else:
                        high = min(high, overlap.low - 1)
                if negated or target != NONE:
                    add_edge(out, state, low, high, _intern_pair(pairs, edge.target, target), 0)
                low = high + 1
        state += 1
    return state, steps
