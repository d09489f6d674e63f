"""An automaton over code points as one over their UTF-8 bytes.

UTF-8 is a prefix code, so the result is deterministic as it stands. A character's tick moves to
its last byte.
"""

from bisect import bisect_left

from edge_automata import ranges
from edge_automata.automaton.algebra import Dfa, Edge, joined
from edge_automata.automaton.alphabet import Alphabet
from edge_automata.automaton.symbols import TOKEN
from edge_automata.automaton.work import Work, pass_time

_FORMS = ((0x80, 0x7FF, 0xC0, 1), (0x800, 0xFFFF, 0xE0, 2), (0x10000, 0x10FFFF, 0xF0, 3))
"""First and last code point, the lead byte's high bits, and the number of bytes that follow it."""

_CONTINUATION = 0x80


def spell(dfa: Dfa, alphabet: Alphabet, place: str) -> Dfa:
    """Keeps the states' numbers. Characters that `alphabet` lacks leave states that are dead."""
    speller = _Speller(dfa, alphabet, place)
    for state, edges in enumerate(dfa.edges):
        pass_time(4 + 8 * len(edges))
        speller.edges[state] = speller.spell(edges)
    return Dfa(speller.edges, dfa.finals + [False] * (len(speller.edges) - len(dfa.edges)))


class _Speller:
    def __init__(self, dfa: Dfa, alphabet: Alphabet, place: str) -> None:
        self.edges: list[list[Edge]] = [[] for _ in dfa.edges]
        self._alphabet = alphabet
        self._highs = [high for _, high in alphabet.chars]
        self._ascii = {
            char for low, high in alphabet.chars for char in range(low, min(high + 1, 0x80))
        } & alphabet.byte_values
        self._present = ranges.merge((byte, byte) for byte in self._ascii)
        self._lead_edges: dict[tuple[Edge, ...], list[Edge]] = {}
        self._tails: dict[tuple[int, tuple[Edge, ...]], int] = {}
        self._work = Work(place)
        self._work.allow_literal(len(dfa.edges))

    def spell(self, edges: list[Edge]) -> list[Edge]:
        if all(low == high and low in self._ascii for low, high, _, _ in edges):
            return edges
        chars = [
            (max(low, first), min(high, last), target, tick)
            for low, high, target, tick in edges
            for first, last in self._chars_within(low, high)
        ]
        spelled = self._single_bytes(_within(chars, 0, 0x7F)) + self._leads(chars)
        # One edge for each token and call, since later stages look at them one by one.
        others = [
            (symbol, symbol, target, tick)
            for low, high, target, tick in edges
            if low >= TOKEN
            for symbol in range(low, high + 1)
        ]
        return spelled + others

    def _single_bytes(self, spans: list[Edge]) -> list[Edge]:
        return [
            (first, last, target, tick)
            for low, high, target, tick in spans
            for first, last in ranges.intersect(((low, high),), self._present)
        ]

    def _leads(self, chars: list[Edge]) -> list[Edge]:
        """The edges that start longer characters. Many states of a rule have the same."""
        key = tuple(_within(chars, 0x80, 0x10FFFF))
        if key not in self._lead_edges:
            self._lead_edges[key] = [
                edge
                for first, last, lead, following in _FORMS
                for edge in self._bytes(_within(chars, first, last), lead, following)
            ]
        return self._lead_edges[key]

    def _chars_within(self, low: int, high: int) -> ranges.Ranges:
        found = self._alphabet.chars[
            bisect_left(self._highs, low) : bisect_left(self._highs, high) + 1
        ]
        return tuple(span for span in found if span[0] <= high)

    def _bytes(self, spans: list[Edge], prefix: int, following: int) -> list[Edge]:
        """The edges for the byte `prefix | value >> shift`, which `following` bytes follow."""
        shift = 6 * following
        rest = (1 << shift) - 1
        parts: dict[int, list[Edge]] = {}
        for low, high, target, tick in spans:
            for value in range(low >> shift, (high >> shift) + 1):
                base = value << shift
                part = (max(low - base, 0), min(high - base, rest), target, tick)
                parts.setdefault(prefix | value, []).append(part)
        self._work.spend(len(parts) // 4)
        return joined(
            (byte, byte, self._tail(part, following), 0)
            if following
            else (byte, byte, *part[0][2:])
            for byte, part in parts.items()
            if byte in self._alphabet.byte_values
        )

    def _tail(self, spans: list[Edge], length: int) -> int:
        """The state from which `length` continuation bytes spell a value of `spans`."""
        key = (length, tuple(spans))
        if key not in self._tails:
            edges = self._bytes(spans, _CONTINUATION, length - 1)
            self._tails[key] = len(self.edges)
            self.edges.append(edges)
        return self._tails[key]


def _within(spans: list[Edge], first: int, last: int) -> list[Edge]:
    return [
        (max(low, first), min(high, last), target, tick)
        for low, high, target, tick in spans
        if low <= last and high >= first
    ]
