"""Lists of tokens, as a smaller vocabulary with the same ids, and tables for what it can spell.

A token that is gone has no spelling, so `advance` refuses it however it is offered. The grammar is
cut down to the texts that the others can finish, so a ban leads into no dead end.
"""

from collections.abc import Mapping
from copy import copy
from functools import cached_property

from edge_automata.automaton.plan import MANY
from edge_automata.automaton.work import Work, metered
from edge_automata.compiler import NoAnswerError
from edge_automata.errors import GrammarError
from edge_automata.quoting import shown
from edge_automata.ranges import SCALARS
from edge_automata.tables.lexicon import lexicon_of
from edge_automata.tables.tables import Tables
from edge_automata.terms.boundaries import Boundaries, marked, respelled
from edge_automata.terms.marked import MarkedTables
from edge_automata.terms.product import Product
from edge_automata.terms.record import TermsError
from edge_automata.terms.replanning import replanned, unpacked, without_rows
from edge_automata.vocabulary import Vocabulary

_PLACE = "ban_tokens and allow_tokens"
_TOO_LARGE = "this grammar grows too large under them; keep the token of each single character"
_NO_ANSWER = "the tokens that are left spell no answer; leave more"
_DISTINCT = ", and for free keys and unique items, the token of each single character"
_FIRST_BYTES = frozenset(bytes([byte]) for byte in range(256) if not 0x80 <= byte < 0xC0)


class TokenList:
    def __init__(
        self, whole: Vocabulary, banned: frozenset[int], allowed: frozenset[int] | None
    ) -> None:
        self._vocabulary = smaller = _smaller(whole, banned, allowed)
        self._lexicon = lexicon_of(smaller)
        self._texts = {
            token: text
            for token, text in enumerate(smaller.token_bytes)
            if text and token not in smaller.control_tokens
        }

    def spelling(self, tables: Tables, ends_anywhere: bool) -> Tables:
        """The tables for just these tokens. `ends_anywhere`: after any character of the answer."""
        own, whole = self._lexicon, tables.lexicon
        is_alike = (own.alphabet, own.control_tokens) == (whole.alphabet, whole.control_tokens)
        if is_alike or (ends_anywhere and self._has_whole_characters):
            return without_rows(tables.automaton, own)
        pieces, others = self._pieces(_FIRST_BYTES if ends_anywhere else frozenset())
        try:
            return MarkedTables(self._product(tables, pieces, others), tables)
        except NoAnswerError:
            has_distinct = tables.automaton.rules["distinct"].any()
            raise TermsError(_NO_ANSWER + (_DISTINCT if has_distinct else ""), _PLACE) from None
        except GrammarError as too_large:
            try:
                return self._product(tables, pieces, {})
            except NoAnswerError:
                raise TermsError(_TOO_LARGE, _PLACE) from too_large

    def lacks_letters_of_keys(self, tables: Tables) -> bool:
        """Whether a distinct rule of listed texts has a byte that is no longer a token by itself.

        A distinct rule has one spelling for each text, so it could not write such a key.
        """
        if self._lexicon.alphabet == tables.lexicon.alphabet:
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
        """Whether no token stops inside one."""
        return self._lexicon.alphabet.chars != SCALARS

    def _pieces(self, free: frozenset[bytes]) -> tuple[set[bytes], dict[int, str]]:
        """The pieces, and the marked spelling of each token that is not made of them.

        Bytes that are `free` count as pieces, since no answer needs one to finish.
        """
        texts = self._texts
        if self._has_whole_characters:
            split = {token: set(map(str.encode, text.decode())) for token, text in texts.items()}
            pieces = {text for text in texts.values() if len(text.decode()) == 1}
            return pieces, {it: marked(texts[it]) for it in texts if not split[it] <= pieces}
        pieces = {text for text in texts.values() if len(text) == 1} | free
        known = b"".join(pieces)
        return pieces, {it: marked(text) for it, text in texts.items() if text.strip(known)}

    def _product(self, tables: Tables, pieces: set[bytes], others: Mapping[int, str]) -> Tables:
        spellings = {*(piece.decode("latin-1") for piece in pieces), *others.values()}
        boundaries = Boundaries(spellings, self._vocabulary.control_tokens)
        with metered():
            work = Work(_PLACE, _TOO_LARGE)
            product = Product(unpacked(tables.automaton), lambda _: boundaries, "", work)
            rules = [each.rule for each in product.rules(lambda state, _: state == 0)]
            lexicon = respelled(self._lexicon, others) if others else self._lexicon
            return replanned(rules, self._vocabulary, lexicon)


def _smaller(
    vocabulary: Vocabulary, banned: frozenset[int], allowed: frozenset[int] | None
) -> Vocabulary:
    every = range(len(vocabulary))
    for place, ids in (("ban_tokens", banned), ("allow_tokens", allowed or ())):
        if unknown := [token for token in ids if token not in every]:
            reason = f"{shown(min(unknown))} is no token; give ids from 0 to {len(every) - 1}"
            raise TermsError(reason, place)
    kept = set(every if allowed is None else allowed.union(vocabulary.end_tokens)) - banned
    if vocabulary.end_tokens and kept.isdisjoint(vocabulary.end_tokens):
        raise TermsError("holds every end token, so no answer can end; leave one out", "ban_tokens")
    smaller = copy(vocabulary)
    smaller.token_bytes = tuple(
        data if token in kept else b"" for token, data in enumerate(vocabulary.token_bytes)
    )
    smaller.control_tokens = vocabulary.control_tokens & kept
    smaller.end_tokens = tuple(token for token in vocabulary.end_tokens if token in kept)
    return smaller
