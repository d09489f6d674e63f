"""The rows of tokens that a vocabulary has, as an automaton over bytes and marked symbols.

A *piece* is a byte, or a character, that is a token by itself. A token made of pieces needs no
following: wherever it stops, pieces can go on. Any other token is spelled in marked symbols, so
that a grammar can have a path for it that neither starts nor stops within it.
"""

from collections.abc import Iterable, Mapping
from copy import copy

from edge_automata.automaton.catalog import catalog_dfa
from edge_automata.automaton.symbols import TOKEN
from edge_automata.tables.lexicon import Lexicon
from edge_automata.tables.trie import new_trie
from edge_automata.terms.marked import LAST, WITHIN
from edge_automata.terms.product import Step

_AS_WITHIN = {byte: byte + WITHIN for byte in range(256)}


def marked(token: bytes) -> str:
    """A code point for each symbol."""
    return token[:-1].decode("latin-1").translate(_AS_WITHIN) + chr(token[-1] + LAST)


class Boundaries:
    """A `Follower`, which is in state 0 between two pieces or marked tokens."""

    shifts: tuple[int, ...] = (0, WITHIN, LAST)
    resumed = 0

    def __init__(self, spellings: Iterable[str], control_tokens: Iterable[int]) -> None:
        dfa = catalog_dfa(spellings)  # none is the start of another, so a final state has no edges
        self._steps = [
            [(low, high, 0 if dfa.finals[target] else target, 0) for low, high, target, _ in edges]
            for edges in dfa.edges
        ]
        self._steps[0] += [(TOKEN + token, TOKEN + token, 0, 0) for token in sorted(control_tokens)]

    def steps(self, state: int) -> list[Step]:
        return self._steps[state]

    def outlook(self, state: int, following: list[int]) -> tuple[tuple[int, int], ...] | None:
        if state == 0:
            return None
        steps = self._steps[state]
        moves = ((symbol, to) for low, high, to, _ in steps for symbol in range(low, high + 1))
        return tuple(move for move in moves if move[0] % WITHIN in following)


def respelled(lexicon: Lexicon, spellings: Mapping[int, str]) -> Lexicon:
    """With these tokens in their marked symbols. Each keeps its length, and so its offset."""
    trie, offsets = lexicon.trie, lexicon.trie.offsets.tolist()
    symbols = trie.symbols.copy()
    for token, spelling in spellings.items():
        symbols[offsets[token] : offsets[token + 1]] = list(map(ord, spelling))
    listed = symbols.tolist()
    order = sorted(trie.tokens.tolist(), key=lambda it: listed[offsets[it] : offsets[it + 1]])
    other = copy(lexicon)
    other.trie = new_trie(order, symbols, trie.offsets.copy(), trie.ends.tolist())
    return other
