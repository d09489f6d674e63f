"""The matchers that the decode loop uses. Each tracks one answer and its remaining `max_tokens`.

The tokens that remain are the *budget*. *Steering* is `on_length="steer"`: near the end of the
budget, only tokens after which the answer can still be finished are taken.
"""

from __future__ import annotations

import codecs
from copy import copy
from typing import NamedTuple

import numpy as np

from edge_automata.jit.arrays import Ints
from edge_automata.kernels import budget as kernels
from edge_automata.kernels.earley import REFUSED, is_accepting
from edge_automata.kernels.forced import scan_forced
from edge_automata.kernels.layout import FIRST
from edge_automata.kernels.masks import fill_mask
from edge_automata.parse import Parse
from edge_automata.tables.tables import Tables
from edge_automata.vocabulary import Vocabulary

Mask = Ints
"""int32 [ceil(tokens / 32)]. Bit `t % 32` of word `t // 32` is set if token t is allowed."""


class Continuation(NamedTuple):
    """Text that runs up to the grammar's next choice."""

    text: bytes
    is_final: bool
    """Whether the answer must end there."""


class BudgetMatcher:
    """Follows an answer that may have `left` more tokens. This base class allows any text."""

    steers = False
    """If true, a token is taken only if the answer can still be finished after it. If false, the
    budget changes no token, and the text just stops where the tokens run out."""

    def __init__(self, vocabulary: Vocabulary, budget: int, mask: Mask) -> None:
        self.vocabulary = vocabulary
        self.left = budget
        self.is_finished = False
        """Whether the answer is complete and nothing can follow it."""
        self._mask = mask

    def compute_mask(self) -> Mask:
        """Returns the tokens that the grammar allows, ignoring the budget. The array is reused."""
        return self._mask

    def advance(self, token: int) -> bool:
        """Takes a token. Returns False, and changes nothing, if grammar or budget forbids it."""
        fits = self.left > 0 or token in self.vocabulary.end_tokens
        if fits:
            self._spend(token)
        return fits

    def advance_forced(self) -> tuple[list[int], Continuation | None]:
        """Takes the tokens of the text that the grammar forces next. Call it right after `advance`.

        Returns them, and the rest of that text if the budget refused one of its tokens. A last
        token that could merge with what follows is left for the model to choose.
        """
        return [], None

    def preview(self, token: int) -> Continuation:
        """Returns an allowed token's text and the text forced after it, without taking it."""
        return Continuation(self.vocabulary.token_bytes[token], False)

    def find_fitting_token(self) -> int | None:
        """When steering, returns a token that `advance` takes, or None if the answer may end."""
        return None

    def restrict_to_budget(self, mask: Mask) -> None:
        """When steering, clears most of the tokens that `advance` would refuse."""

    def could_end(self, tokens: list[int], offset: int) -> bool:
        """Whether the first `offset` bytes of the `tokens` taken so far are a valid answer."""
        return True

    def tokenize(self, data: bytes) -> list[int]:
        """Tokenizes `data`, leaving out an incomplete character at its end."""
        try:
            return self.vocabulary.encode(codecs.utf_8_decode(data)[0])
        except UnicodeDecodeError:  # the previous token stopped inside a character
            return []

    def peek(self) -> BudgetMatcher:
        """Returns a cheap copy to look ahead with. It is invalid once this matcher advances."""
        return copy(self)

    def fork(self) -> BudgetMatcher:
        """Returns an independent copy."""
        return self.peek()

    def _spend(self, token: int) -> None:
        if token in self.vocabulary.end_tokens:
            self.is_finished = True
        else:
            self.left -= 1


class GrammarMatcher(BudgetMatcher):
    """Follows an answer under a grammar. Steering needs a budget of at least `min_tokens`."""

    def __init__(self, tables: Tables, vocabulary: Vocabulary, budget: int, steers: bool) -> None:
        super().__init__(vocabulary, budget, np.zeros(tables.token_index.mask_words, np.int32))
        self.steers = steers
        self._parse = Parse(tables)
        self._trie = tables.token_index.trie
        self._at = self._forced_end = FIRST  # positions in the parse
        self._forced_is_final = False
        self._saved = np.full(budget + 1, kernels.UNSET, np.int32)  # see kernels/budget.py
        limit = len(self._saved) * self._trie.longest
        self._move(FIRST, *self._parse.run(scan_forced, FIRST, limit))

    def compute_mask(self) -> Mask:
        self._parse.run_with_rows(fill_mask, self._at, self._mask)
        return self._mask

    def advance(self, token: int) -> bool:
        moved = self._parse.run(kernels.take, *self._state, self.steers, int(token))
        if moved[0] == REFUSED:
            return False
        self._move(*moved)
        self._spend(token)
        return True

    def advance_forced(self) -> tuple[list[int], Continuation | None]:
        if self._forced_end == self._at:
            return [], None
        start, forced = self._at, self._parse.get_text(self._at, self._forced_end)
        tokens = self.tokenize(forced)
        taken, self._at, self.is_finished, is_over_budget = self._parse.run(
            kernels.take_forced, *self._state, self.steers, np.array(tokens, np.int32)
        )
        self._forced_end = self._at
        self.left -= taken
        rest = Continuation(forced[self._at - start :], self._forced_is_final)
        return tokens[:taken], rest if is_over_budget else None

    def preview(self, token: int) -> Continuation:
        one_more = np.empty(self.left + 2, np.int32)
        after, end, is_final = self._parse.run(
            kernels.take, self._at, self._trie, one_more, False, token
        )
        text = self.vocabulary.token_bytes[token] + self._parse.get_text(after, end)
        return Continuation(text, is_final)

    def find_fitting_token(self) -> int | None:
        token = self._parse.run(kernels.get_saved_token, *self._state)
        return token if token >= 0 else None

    def restrict_to_budget(self, mask: Mask) -> None:
        self._parse.run(kernels.restrict_mask, *self._state, mask)

    def could_end(self, tokens: list[int], offset: int) -> bool:
        position = FIRST
        for token in tokens:
            size = len(self.vocabulary.token_bytes[token])
            is_control = token in self.vocabulary.control_tokens  # and so one symbol
            if offset < size:
                if is_control and offset:
                    return False
                break
            offset -= size
            position += 1 if is_control else size
        return self._parse.run(is_accepting, position + offset)

    def peek(self) -> GrammarMatcher:
        other = copy(self)
        other._saved = self._saved[: self.left + 1].copy()
        return other

    def fork(self) -> GrammarMatcher:
        other = self.peek()
        other._parse = self._parse.fork()
        return other

    @property
    def _state(self) -> tuple[object, ...]:
        return self._at, self._trie, self._saved[: self.left + 1]

    def _move(self, at: int, forced_end: int, forced_is_final: bool) -> None:
        self._at, self._forced_end, self._forced_is_final = at, forced_end, forced_is_final
        self.is_finished = forced_is_final and forced_end == at
