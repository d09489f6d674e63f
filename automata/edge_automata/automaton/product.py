"""Two automata run side by side: the texts of both, or of the first alone."""

from edge_automata.automaton import register
from edge_automata.automaton.algebra import Dfa, Packed, add_edge, add_state, build
from edge_automata.automaton.scratch import NONE, Lanes
from edge_automata.automaton.work import STATE_STEPS, Work
from edge_automata.kernels.jit import inner, kernel


def intersect(first: Dfa, second: Dfa, work: Work, negated: bool = False) -> Dfa:
    """With the texts that `second` does not match, if it is `negated`."""
    args = (first.packed, second.packed, int(negated))
    return build(_product, args, register.LANES, 8 * (first.size + second.size), work)


@inner
def _pair(pairs: Lanes, one: int, other: int) -> int:
    register.add(pairs, one)
    register.add(pairs, other)
    return register.close(pairs)


@kernel
def _product(
    first: Packed, second: Packed, negated: int, out: Packed, pairs: Lanes, limit: int
) -> tuple[int, int]:
    """The second state of a pair is NONE once that automaton has refused the text."""
    register.clear(pairs)
    _pair(pairs, 0, 0)
    state = steps = 0
    while state < register.count(pairs) and steps <= limit:
        one, other = pairs[register.ITEMS, 2 * state], pairs[register.ITEMS, 2 * state + 1]
        right = end = other_ends = 0
        if other != NONE:
            right, end = second.starts[other], second.starts[other + 1]
            other_ends = second.finals[other]
        add_state(out, state, first.finals[one] & (other_ends ^ negated))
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
                    met = second.edges[right]
                    if met.low <= low:
                        high, target = min(high, met.high), met.target
                    else:
                        high = min(high, met.low - 1)
                if negated or target != NONE:
                    add_edge(out, state, low, high, _pair(pairs, edge.target, target), 0)
                low = high + 1
        state += 1
    return state, steps
