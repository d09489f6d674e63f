"""A suffix automaton for the spans (substrings) of some texts, built in linear time and space.

A span does not split a word or a run of digits, and has no white space at either end. Words are
recognized only in scripts with capitals, since others may have no spaces or may attach particles to
names.
"""

from collections.abc import Iterable, Iterator
from unicodedata import category

from edge_automata.fsm.compile_budget import poll_interrupt
from edge_automata.terms.request import TermsError

_MAX_CHARACTERS = 100_000

_Symbol = tuple[str, bool]
"""A character, and whether a span may start or end just before it."""
_BREAK: _Symbol = ("", True)

_LETTERS = ("Ll", "Lu", "Lt")


class SpanAutomaton:
    """A DFA over characters that accepts the spans. State 0 is the start."""

    def __init__(self, texts: tuple[str, ...]) -> None:
        if (length := sum(map(len, texts))) > _MAX_CHARACTERS:
            raise TermsError(
                f"is {length:,} characters long, and spans are taken from up to "
                f"{_MAX_CHARACTERS:,}; give a shorter text",
                "source",
            )
        moves = _build_suffix_automaton(symbol for text in texts for symbol in _to_symbols(text))
        moves[0] = {key: to for key, to in moves[0].items() if key[1] and not key[0].isspace()}
        # The character before decides the flag, so no state has two edges on one character.
        self.edges = [
            {char: to for (char, _), to in outgoing.items() if char} for outgoing in moves
        ]
        after_text = {
            to for outgoing in self.edges for char, to in outgoing.items() if not char.isspace()
        }
        self.finals = [
            state in after_text and any(is_boundary for _, is_boundary in outgoing)
            for state, outgoing in enumerate(moves)
        ]


def _to_symbols(text: str) -> Iterator[_Symbol]:
    before = ""
    for char in text:
        poll_interrupt(4)
        kind = category(char)
        continues = (
            kind[0] == "M"
            or (kind == before == "Nd")
            or (kind in _LETTERS and before in _LETTERS)
            or (kind in _LETTERS and before == "Mn")
        )
        yield _BREAK if kind == "Cs" else (char, not continues)
        before = kind
    yield _BREAK


def _build_suffix_automaton(symbols: Iterable[_Symbol]) -> list[dict[_Symbol, int]]:
    """Returns each state's transitions, by Blumer's online construction with suffix links."""
    moves: list[dict[_Symbol, int]] = [{}]
    links, lengths = [-1], [0]

    def add_state(outgoing: dict[_Symbol, int], link: int, length: int) -> int:
        moves.append(outgoing)
        links.append(link)
        lengths.append(length)
        return len(moves) - 1

    last = 0
    for symbol in symbols:
        state, last = last, add_state({}, 0, lengths[last] + 1)
        while state >= 0 and symbol not in moves[state]:
            moves[state][symbol] = last
            state = links[state]
        if state < 0:
            continue
        known = links[last] = moves[state][symbol]
        if lengths[known] > lengths[state] + 1:
            clone = add_state(dict(moves[known]), links[known], lengths[state] + 1)
            links[known] = links[last] = clone
            while state >= 0 and moves[state].get(symbol) == known:
                moves[state][symbol] = clone
                state = links[state]
    return moves
