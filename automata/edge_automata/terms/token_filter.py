"""Applies `ban_tokens` and `allow_tokens`, as a smaller vocabulary with the same token ids.

A removed token has no spelling, so the matcher always refuses it. The grammar is restricted to the
texts that the remaining tokens can finish, so a ban never leads to a dead end.
"""

from collections.abc import Mapping
from copy import copy
from functools import cached_property

from edge_automata.compiler import NoAnswerError
from edge_automata.errors import GrammarError, short_repr
from edge_automata.fsm.compile_budget import CompileBudget, share_compile_budget
from edge_automata.fsm.plan import MANY
from edge_automata.ranges import SCALARS
from edge_automata.tables.tables import Tables
from edge_automata.tables.token_index import get_token_index
from edge_automata.terms.product import RuleProduct
from edge_automata.terms.request import TermsError
from edge_automata.terms.splice import make_lazy_tables, replan_tables, unpack_rules
from edge_automata.terms.token_boundaries import (
    MarkedTables,
    TokenBoundaries,
    mark_token,
    mark_token_index,
)
from edge_automata.vocabulary import Vocabulary

_PLACE = "ban_tokens and allow_tokens"
_TOO_LARGE = "this grammar grows too large under them; keep the token of each single character"
_NO_ANSWER = "the remaining tokens cannot spell any answer; allow more tokens"
_DISTINCT_HINT = ", and for free keys and unique items, the token of each single character"
_FIRST_BYTES = frozenset(bytes([byte]) for byte in range(256) if not 0x80 <= byte < 0xC0)


class TokenFilter:
    """Restricts tables to the tokens that are allowed and not banned."""

    def __init__(
        self, original: Vocabulary, banned: frozenset[int], allowed: frozenset[int] | None
    ) -> None:
        self._vocabulary = smaller = _remove_tokens(original, banned, allowed)
        self._token_index = get_token_index(smaller)
        self._texts = {
            token: text
            for token, text in enumerate(smaller.token_bytes)
            if text and token not in smaller.control_tokens
        }

    def apply(self, tables: Tables, ends_anywhere: bool) -> Tables:
        """Returns tables that use only the remaining tokens. Raises TermsError.

        `ends_anywhere` says that the answer may end after any character, as free text may.
        """
        reduced, original = self._token_index, tables.token_index
        is_alike = (reduced.alphabet, reduced.control_tokens) == (
            original.alphabet,
            original.control_tokens,
        )
        if is_alike or (ends_anywhere and self._has_whole_characters):
            return make_lazy_tables(tables.automaton, reduced)
        pieces, marked = self._split_tokens(_FIRST_BYTES if ends_anywhere else frozenset())
        try:
            return MarkedTables(self._intersect(tables, pieces, marked), tables)
        except NoAnswerError:
            has_distinct = tables.automaton.rules["distinct"].any()
            raise TermsError(
                _NO_ANSWER + (_DISTINCT_HINT if has_distinct else ""), _PLACE
            ) from None
        except GrammarError as too_large:
            try:
                return self._intersect(tables, pieces, {})
            except NoAnswerError:
                raise TermsError(_TOO_LARGE, _PLACE) from too_large

    def breaks_key_spellings(self, tables: Tables) -> bool:
        """Returns whether a fixed key in a distinct rule has a byte that is no longer a token.

        A distinct rule has only one spelling for each text, so it could not write such a key.
        """
        if self._token_index.alphabet == tables.token_index.alphabet:
            return False
        rules, states, edges, _ = tables.automaton
        listed = (rules["distinct"] == 1) & (states["quota"][rules["start"]] < MANY)
        return any(
            byte not in self._piece_bytes
            for first, end in states[listed[states["rule"]]][["edges", "end"]].tolist()
            for low, high in edges[first:end][["low", "high"]].tolist()
            for byte in range(low, high + 1)
        )

    @cached_property
    def _piece_bytes(self) -> frozenset[int]:
        return frozenset(text[0] for text in self._texts.values() if len(text) == 1)

    @property
    def _has_whole_characters(self) -> bool:
        """Whether every token consists of whole characters."""
        return self._token_index.alphabet.chars != SCALARS

    def _split_tokens(self, free: frozenset[bytes]) -> tuple[set[bytes], dict[int, str]]:
        """Returns the pieces, and the marked spelling of each token that is not made of pieces.

        See `token_boundaries.py`. Bytes in `free` count as pieces, since no answer needs one of
        them to finish.
        """
        texts = self._texts
        if self._has_whole_characters:
            split = {token: set(map(str.encode, text.decode())) for token, text in texts.items()}
            pieces = {text for text in texts.values() if len(text.decode()) == 1}
            return pieces, {
                token: mark_token(texts[token]) for token in texts if not split[token] <= pieces
            }
        pieces = {text for text in texts.values() if len(text) == 1} | free
        known = b"".join(pieces)
        return pieces, {
            token: mark_token(text) for token, text in texts.items() if text.strip(known)
        }

    def _intersect(self, tables: Tables, pieces: set[bytes], marked: Mapping[int, str]) -> Tables:
        spellings = {*(piece.decode("latin-1") for piece in pieces), *marked.values()}
        boundaries = TokenBoundaries(spellings, self._vocabulary.control_tokens)
        with share_compile_budget():
            budget = CompileBudget(_PLACE, _TOO_LARGE)
            rules = unpack_rules(tables.automaton)
            product = RuleProduct(rules, lambda _: boundaries, boundaries, budget)
            rules = [each.rule for each in product.extract_rules(lambda state, _: state == 0)]
            index = mark_token_index(self._token_index, marked) if marked else self._token_index
            return replan_tables(rules, self._vocabulary, index)


def _remove_tokens(
    vocabulary: Vocabulary, banned: frozenset[int], allowed: frozenset[int] | None
) -> Vocabulary:
    all_ids = range(len(vocabulary))
    for place, ids in (("ban_tokens", banned), ("allow_tokens", allowed or ())):
        if unknown := [token for token in ids if token not in all_ids]:
            reason = f"{short_repr(min(unknown))} is not a token id; use 0 to {len(all_ids) - 1}"
            raise TermsError(reason, place)
    kept = set(all_ids if allowed is None else allowed.union(vocabulary.end_tokens)) - banned
    if vocabulary.end_tokens and kept.isdisjoint(vocabulary.end_tokens):
        raise TermsError("holds every end token, so no answer can end; leave one out", "ban_tokens")
    smaller = copy(vocabulary)
    smaller.token_bytes = tuple(
        data if token in kept else b"" for token, data in enumerate(vocabulary.token_bytes)
    )
    smaller.control_tokens = vocabulary.control_tokens & kept
    smaller.end_tokens = tuple(token for token in vocabulary.end_tokens if token in kept)
    return smaller
