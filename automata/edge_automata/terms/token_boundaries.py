"""Tracks where tokens begin and end, for a vocabulary from which tokens have been removed.

A *piece* is a byte or character that is a token by itself. A token made only of pieces needs no
tracking, because pieces can continue the text wherever it stops. Any other token is *marked*: it is
spelled in special symbols, so that a grammar can have a path for it that neither starts nor stops
inside it. Each such symbol is a byte plus `WITHIN`, or plus `LAST` for the last byte.
"""

from collections.abc import Iterable, Mapping
from copy import copy

from edge_automata.fsm.dfa import TOKEN
from edge_automata.fsm.literals import build_literal_dfa
from edge_automata.kernels.trie import build_trie
from edge_automata.tables.tables import Tables
from edge_automata.tables.token_index import TokenIndex
from edge_automata.terms.product import Transition

WITHIN, LAST = 256, 512

_AS_WITHIN = {byte: byte + WITHIN for byte in range(256)}


class MarkedTables(Tables):
    """Tables over marked symbols, for matching tokens.

    Text is matched with the `unmarked` tables, which allow everything that these do.
    """

    def __init__(self, marked: Tables, unmarked: Tables) -> None:
        super().__init__(marked.automaton, marked.stored, marked.token_index)
        self.unmarked = unmarked


def get_byte_tables(tables: Tables) -> Tables:
    """Returns the tables for matching text instead of tokens."""
    return tables.unmarked if isinstance(tables, MarkedTables) else tables


def can_spell(data: bytes, token_index: TokenIndex) -> bool:
    """Returns whether some sequence of text tokens spells `data`."""
    controls = set(token_index.control_tokens)
    texts = {text for token, text in enumerate(token_index.token_bytes) if token not in controls}
    stops = {0}
    for end in range(1, len(data) + 1):
        starts = range(end - token_index.trie.longest, end)
        if any(start in stops and data[start:end] in texts for start in starts):
            stops.add(end)
    return len(data) in stops


def mark_token(token: bytes) -> str:
    """Returns a token's marked spelling, as one code point for each symbol."""
    return token[:-1].decode("latin-1").translate(_AS_WITHIN) + chr(token[-1] + LAST)


class TokenBoundaries:
    """A `FilterAutomaton` that is in state 0 between two pieces or marked tokens."""

    shifts: tuple[int, ...] = (0, WITHIN, LAST)
    resume_state = 0

    def __init__(self, spellings: Iterable[str], control_tokens: Iterable[int]) -> None:
        dfa = build_literal_dfa(spellings)  # prefix-free, so a final state has no edges
        self._transitions = [
            [(low, high, 0 if dfa.finals[target] else target, 0) for low, high, target, _ in edges]
            for edges in dfa.edges
        ]
        self._transitions[0] += [
            (TOKEN + token, TOKEN + token, 0, 0) for token in sorted(control_tokens)
        ]

    def get_transitions(self, state: int) -> list[Transition]:
        return self._transitions[state]

    def get_equivalence_key(
        self, state: int, following: list[int]
    ) -> tuple[tuple[int, int], ...] | None:
        if state == 0:
            return None
        transitions = self._transitions[state]
        moves = (
            (symbol, to) for low, high, to, _ in transitions for symbol in range(low, high + 1)
        )
        return tuple(move for move in moves if move[0] % WITHIN in following)


def mark_token_index(token_index: TokenIndex, spellings: Mapping[int, str]) -> TokenIndex:
    """Returns a copy whose trie has the given marked spellings, which are of the same lengths."""
    trie, offsets = token_index.trie, token_index.trie.offsets.tolist()
    symbols = trie.symbols.copy()
    for token, spelling in spellings.items():
        symbols[offsets[token] : offsets[token + 1]] = list(map(ord, spelling))
    listed = symbols.tolist()
    order = sorted(
        trie.tokens.tolist(), key=lambda token: listed[offsets[token] : offsets[token + 1]]
    )
    other = copy(token_index)
    other.trie = build_trie(order, symbols, trie.offsets.copy(), trie.ends.tolist())
    return other
