"""The spans of some texts, as a suffix automaton: linear in their length, in time and in size.

A span cuts no word and no run of digits, and has no white space at either end. Only scripts with
capitals have words here, since the others may have no spaces, or join particles to names.
"""

from collections.abc import Iterable, Iterator
from unicodedata import category

from edge_automata.automaton.work import pass_time
from edge_automata.terms.record import TermsError

MOST_CHARACTERS = 100_000

_Symbol = tuple[str, bool]
"""A character, and whether a span may start or end just before it."""
_BREAK: _Symbol = ("", True)

_LETTERS = ("Ll", "Lu", "Lt")


class Spans:
    """State 0 starts."""

    def __init__(self, texts: tuple[str, ...]) -> None:
        if (length := sum(map(len, texts))) > MOST_CHARACTERS:
            raise TermsError(
                f"is {length:,} characters long, and spans are taken from up to "
                f"{MOST_CHARACTERS:,}; give a shorter text",
                "source",
            )
        moves = _suffix_automaton(symbol for text in texts for symbol in _symbols(text))
        moves[0] = {key: to for key, to in moves[0].items() if key[1] and not key[0].isspace()}
        # The character before decides the flag, so no state has two edges on one character.
        self.edges = [{char: to for (char, _), to in own.items() if char} for own in moves]
        after_text = {to for own in self.edges for char, to in own.items() if not char.isspace()}
        self.finals = [
            state in after_text and any(is_boundary for _, is_boundary in own)
            for state, own in enumerate(moves)
        ]


def _symbols(text: str) -> Iterator[_Symbol]:
    before = ""
    for char in text:
        pass_time(4)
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


def _suffix_automaton(symbols: Iterable[_Symbol]) -> list[dict[_Symbol, int]]:
    """Blumer's construction. A state's link is that of its longest suffix with other endings."""
    moves: list[dict[_Symbol, int]] = [{}]
    links, lengths = [-1], [0]

    def add_state(own: dict[_Symbol, int], link: int, length: int) -> int:
        moves.append(own)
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
