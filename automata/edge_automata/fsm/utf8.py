"""Converts a DFA over code points to a DFA over the UTF-8 bytes that a vocabulary can produce.

UTF-8 is a prefix code, so the result needs no determinization. A character's tick moves to its last
byte.

A *span* is a range of values and where it leads, packed as `low << 32 | high` and `2 * target +
tick`. A *tail* is a new state inside a character. It is identified by the number of bytes that
follow the next one, and by the spans that the remaining bytes may encode.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edge_automata import ranges
from edge_automata.fsm.compile_budget import CompileBudget
from edge_automata.fsm.dfa import TOKEN, Dfa, PackedDfa, add_edge, add_state, build_dfa
from edge_automata.jit import interner
from edge_automata.jit.arrays import LOW_HALF, Buffer, Ints, Workspace, WorkspaceFull
from edge_automata.jit.dispatch import inner, kernel

_UTF8_FORMS = (
    (0, 0x7F, 0, 0),
    (0x80, 0x7FF, 0xC0, 1),
    (0x800, 0xFFFF, 0xE0, 2),
    (0x10000, 0x10FFFF, 0xF0, 3),
)
"""Per encoded length: first and last code point, lead byte prefix, and continuation bytes."""

_CONTINUATION = 0x80
_TAIL_STEPS = 16


@dataclass(frozen=True)
class Alphabet:
    """The characters and bytes that a vocabulary has single tokens for.

    DFAs are restricted to this alphabet. Any valid prefix can then be finished with tokens that
    exist, wherever the previous token stopped, so decoding has no dead ends.
    """

    chars: ranges.Ranges
    byte_values: frozenset[int]

    @cached_property
    def bounds(self) -> Ints:
        """`chars` flattened, as int32 [2 * ranges]."""
        return np.array(self.chars, np.int32).reshape(-1)

    @cached_property
    def has_byte(self) -> Ints:
        return np.array([byte in self.byte_values for byte in range(256)], np.int32)

    @staticmethod
    def from_tokens(texts: Sequence[bytes]) -> Alphabet:
        """Finds the alphabet from the bytes of all text tokens."""
        try:
            decoded = [text.decode() for text in texts]
        except UnicodeDecodeError:
            # A token can stop inside a character, and only single bytes are sure to finish it.
            return Alphabet(ranges.SCALARS, frozenset(text[0] for text in texts if len(text) == 1))
        singles = (ord(text) for text in decoded if len(text) == 1)
        return Alphabet(ranges.merge((char, char) for char in singles), frozenset(range(256)))


def encode_dfa(dfa: Dfa, alphabet: Alphabet, place: str) -> Dfa:
    """Returns the DFA over bytes. Existing states keep their numbers.

    Characters outside `alphabet` are dropped, which can leave dead states.
    """
    budget = CompileBudget(place)
    budget.allow_literal(dfa.state_count)
    args = (dfa.packed, alphabet.bounds, alphabet.has_byte)
    return build_dfa(_encode, args, 1 + interner.BUFFER_COUNT, 3 * dfa.size, budget)


@kernel
def _encode(
    dfa: PackedDfa, bounds: Ints, has_byte: Ints, out: PackedDfa, workspace: Workspace, limit: int
) -> tuple[int, int]:
    spans, tails = workspace[0], workspace[1:]
    interner.clear(tails)
    state, first_tail = 0, len(dfa.finals)
    while (
        state < first_tail + interner.count(tails) and _TAIL_STEPS * interner.count(tails) <= limit
    ):
        if state < first_tail:
            add_state(out, state, dfa.finals[state])
            state_spans = spans[: _list_spans(dfa, state, bounds, spans)]
            for form in _UTF8_FORMS:
                if len(state_spans) and state_spans[-2] & LOW_HALF >= form[0]:
                    _add_bytes(out, state, state_spans, form, has_byte, tails, first_tail)
            for number in range(dfa.starts[state], dfa.starts[state + 1]):
                edge = dfa.edges[number]
                if edge.low >= TOKEN:
                    add_edge(out, state, edge.low, edge.high, edge.target, edge.tick)
        else:
            add_state(out, state, 0)
            start = interner.get_start(tails, state - first_tail)
            state_spans = tails[interner.ITEMS][
                start + 1 : interner.get_start(tails, state - first_tail + 1)
            ]
            form = (0, LOW_HALF, _CONTINUATION, tails[interner.ITEMS, start])
            _add_bytes(out, state, state_spans, form, has_byte, tails, first_tail)
        state += 1
    return state, _TAIL_STEPS * interner.count(tails)


@inner
def _list_spans(dfa: PackedDfa, state: int, bounds: Ints, spans: Buffer) -> int:
    """Writes the state's edges, clipped to `bounds`, to `spans`. Returns the length written."""
    size = 0
    for number in range(dfa.starts[state], dfa.starts[state + 1]):
        edge = dfa.edges[number]
        at, end = 0, len(bounds) // 2
        while at < end:
            middle = (at + end) >> 1
            at, end = (middle + 1, end) if bounds[2 * middle + 1] < edge.low else (at, middle)
        while 2 * at < len(bounds) and bounds[2 * at] <= edge.high:
            if size + 2 > len(spans):
                raise WorkspaceFull
            spans[size] = max(edge.low, bounds[2 * at]) << 32 | min(edge.high, bounds[2 * at + 1])
            spans[size + 1] = 2 * edge.target + edge.tick
            size += 2
            at += 1
    return size


@inner
def _add_bytes(
    out: PackedDfa,
    state: int,
    spans: Buffer,
    form: tuple[int, int, int, int],
    has_byte: Ints,
    tails: Workspace,
    first_tail: int,
) -> None:
    """Adds an edge for the first byte of each value in `spans` that is encoded in `form`."""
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
            interner.append(tails, following - 1)
            within = at
            while within < len(spans) and spans[within] >> 32 <= end:
                low, high = max(spans[within] >> 32, value), min(spans[within] & LOW_HALF, end)
                interner.append(tails, (low - base) << 32 | (high - base))
                interner.append(tails, spans[within + 1])
                within += 2
            add_edge(out, state, byte, byte, first_tail + interner.intern(tails), 0)
        value = end + 1
