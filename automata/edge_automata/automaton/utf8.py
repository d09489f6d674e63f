"""An automaton over code points as one over their UTF-8 bytes.

UTF-8 is a prefix code, so the result is deterministic as it stands. A character's tick moves to
its last byte. A state within a character is a *tail*: how many bytes follow the next one, and the
spans of values that all those may spell. A span is two numbers, `low << 32 | high` and its *way*,
which is `2 * target + tick`.
"""

from edge_automata.automaton import register
from edge_automata.automaton.algebra import Dfa, Packed, add_edge, add_state, build
from edge_automata.automaton.alphabet import Alphabet
from edge_automata.automaton.scratch import LOW_HALF, Lanes, OutOfRoom
from edge_automata.automaton.symbols import TOKEN
from edge_automata.automaton.work import Work
from edge_automata.kernels.jit import inner, kernel
from edge_automata.tables.layout import Ints

_FORMS = (
    (0, 0x7F, 0, 0),
    (0x80, 0x7FF, 0xC0, 1),
    (0x800, 0xFFFF, 0xE0, 2),
    (0x10000, 0x10FFFF, 0xF0, 3),
)
"""First and last code point, the lead byte's high bits, and the number of bytes that follow it."""

_CONTINUATION = 0x80
_TAIL_STEPS = 16


def spell(dfa: Dfa, alphabet: Alphabet, place: str) -> Dfa:
    """Keeps the states' numbers. Characters that `alphabet` lacks leave states that are dead."""
    work = Work(place)
    work.allow_literal(dfa.state_count)
    args = (dfa.packed, alphabet.bounds, alphabet.has_byte)
    return build(_spell, args, 1 + register.LANES, 3 * dfa.size, work)


@kernel
def _spell(
    dfa: Packed, bounds: Ints, has_byte: Ints, out: Packed, lanes: Lanes, limit: int
) -> tuple[int, int]:
    spans, tails = lanes[0], lanes[1:]
    register.clear(tails)
    state, first_tail = 0, len(dfa.finals)
    while (
        state < first_tail + register.count(tails) and _TAIL_STEPS * register.count(tails) <= limit
    ):
        if state < first_tail:
            add_state(out, state, dfa.finals[state])
            own = spans[: _list_spans(dfa, state, bounds, spans)]
            for form in _FORMS:
                if len(own) and own[-2] & LOW_HALF >= form[0]:
                    _add_bytes(out, state, own, form, has_byte, tails, first_tail)
            for number in range(dfa.starts[state], dfa.starts[state + 1]):
                edge = dfa.edges[number]
                if edge.low >= TOKEN:
                    add_edge(out, state, edge.low, edge.high, edge.target, edge.tick)
        else:
            add_state(out, state, 0)
            start = register.start(tails, state - first_tail)
            own = tails[register.ITEMS][start + 1 : register.start(tails, state - first_tail + 1)]
            form = (0, LOW_HALF, _CONTINUATION, tails[register.ITEMS, start])
            _add_bytes(out, state, own, form, has_byte, tails, first_tail)
        state += 1
    return state, _TAIL_STEPS * register.count(tails)


@inner
def _list_spans(dfa: Packed, state: int, bounds: Ints, spans: Lanes) -> int:
    """The state's characters that lie within `bounds`. Returns how many numbers they take."""
    size = 0
    for number in range(dfa.starts[state], dfa.starts[state + 1]):
        edge = dfa.edges[number]
        at, end = 0, len(bounds) // 2
        while at < end:
            middle = (at + end) >> 1
            at, end = (middle + 1, end) if bounds[2 * middle + 1] < edge.low else (at, middle)
        while 2 * at < len(bounds) and bounds[2 * at] <= edge.high:
            if size + 2 > len(spans):
                raise OutOfRoom
            spans[size] = max(edge.low, bounds[2 * at]) << 32 | min(edge.high, bounds[2 * at + 1])
            spans[size + 1] = 2 * edge.target + edge.tick
            size += 2
            at += 1
    return size


@inner
def _add_bytes(
    out: Packed,
    state: int,
    spans: Lanes,
    form: tuple[int, int, int, int],
    has_byte: Ints,
    tails: Lanes,
    first_tail: int,
) -> None:
    """The edges for the values of `spans` that have this form: one byte's worth of each."""
    value, last, prefix, following = form
    shift = 6 * following
    at = 0
    while at < len(spans):
        value = max(value, spans[at] >> 32)
        if value > last:
            break
        if value > spans[at] & LOW_HALF:
            at += 2
            continue
        byte, base = prefix | value >> shift, value >> shift << shift
        end = min(base + (1 << shift) - 1, last)
        if has_byte[byte] and not following:
            add_edge(out, state, byte, byte, spans[at + 1] >> 1, spans[at + 1] & 1)
        elif has_byte[byte]:
            register.add(tails, following - 1)
            within = at
            while within < len(spans) and spans[within] >> 32 <= end:
                low, high = max(spans[within] >> 32, value), min(spans[within] & LOW_HALF, end)
                register.add(tails, (low - base) << 32 | (high - base))
                register.add(tails, spans[within + 1])
                within += 2
            add_edge(out, state, byte, byte, first_tail + register.close(tails), 0)
        value = end + 1
