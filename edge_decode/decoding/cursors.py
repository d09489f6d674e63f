"""Where an answer stands in its grammar and its budget, or in its budget alone."""

from __future__ import annotations

import codecs
from abc import ABC, abstractmethod
from copy import copy
from typing import NamedTuple

import numpy as np

from edge_automata.kernels.budget import UNSET
from edge_automata.kernels.earley import REFUSED, is_accepting
from edge_automata.kernels.forced import spell_forced
from edge_automata.parse import Parse
from edge_automata.tables.layout import FIRST, Ints
from edge_automata.tables.tables import Tables
from edge_automata.vocabulary import Vocabulary
from edge_decode.decoding.sampler import Sampler
from edge_decode.derived import derived
from edge_decode.kernels.pick import NO_TOKEN, Floats, pick
from edge_decode.kernels.step import list_allowed, steer, step, take, take_forced


class Continuation(NamedTuple):
    """The text up to the grammar's next choice."""

    text: bytes
    is_final: bool
    """Whether the answer must end there."""


class Cursor(ABC):
    """Takes the tokens of one answer, `left` more at most."""

    def __init__(self, vocabulary: Vocabulary, budget: int) -> None:
        self.vocabulary = vocabulary
        self.left = budget
        self.is_closed = False
        """Whether nothing can follow, so that the model need not be asked."""
        self.is_cut_off = False
        """Whether it closed because the tokens ran out, so that the text may be unfinished."""
        self.refused: Continuation | None = None
        """What the budget kept the last `choose` or `take_forced` from writing."""

    @abstractmethod
    def choose(self, logits: Floats, sampler: Sampler) -> int:
        """Picks a token, takes it and returns it. NO_TOKEN if there is none to take."""

    @abstractmethod
    def take(self, token: int) -> bool:
        """False, and no change, if the token is not allowed."""

    def take_forced(self) -> list[int]:
        """Takes the tokens that need no model, and returns them."""
        return []

    def continuation(self, token: int) -> Continuation:
        """An allowed token and the text forced after it, whatever the budget. Nothing is taken."""
        return Continuation(self.vocabulary.token_bytes[token], False)

    def allowed(self, most: int) -> Ints | None:
        """The tokens that the grammar allows, unless they are over `most`."""
        return None

    def could_end(self, written: list[int], offset: int) -> bool:
        """Whether the text of the tokens so far is a whole answer up to byte `offset`."""
        return True

    def tokens_of(self, data: bytes) -> list[int]:
        """The tokenizer's own tokens for the whole characters that `data` starts with."""
        try:
            return self.vocabulary.encode(codecs.utf_8_decode(data)[0])
        except UnicodeDecodeError:  # the last token stopped inside a character
            return []

    def scout(self) -> Cursor:
        """A cheap copy to look ahead with. It is void once this cursor moves."""
        return copy(self)

    def fork(self) -> Cursor:
        """A copy that stays valid whatever this cursor does."""
        return self.scout()

    def _spend(self, token: int) -> None:
        if token == NO_TOKEN or token in self.vocabulary.end_tokens:
            self.is_closed = True
        else:
            self.left -= 1

    def _cut_off(self) -> int:
        self.is_closed = self.is_cut_off = True
        return NO_TOKEN


class FreeCursor(Cursor):
    def choose(self, logits: Floats, sampler: Sampler) -> int:
        token = pick(logits, _existing_tokens(self.vocabulary), sampler.picker, sampler.draw())
        if self.take(token):
            return token
        self.refused = self.continuation(token)
        return self._cut_off()

    def take(self, token: int) -> bool:
        fits = self.left > 0 or token in self.vocabulary.end_tokens
        if fits:
            self._spend(token)
        return fits


class GrammarCursor(Cursor):
    """With `steers` it takes only tokens after which the answer can still be finished, and the
    budget must be at least the grammar's `min_tokens`. Otherwise the budget changes no token: the
    text just ends where the tokens run out.
    """

    def __init__(self, tables: Tables, vocabulary: Vocabulary, budget: int, steers: bool) -> None:
        super().__init__(vocabulary, budget)
        self.parse = Parse(tables)
        self.at = self._forced_end = FIRST
        self._forced_is_final = False
        self._steers = steers
        self._trie = tables.lexicon.trie
        self._mask = np.zeros(tables.lexicon.mask_words, np.int32)
        self._held = np.full(budget + 1, UNSET, np.int32)
        limit = len(self._held) * self._trie.longest
        self._move((FIRST, *self.parse.run(spell_forced, FIRST, limit)))

    def choose(self, logits: Floats, sampler: Sampler) -> int:
        run, picking = self.parse.run_with_rows, (self._mask, logits, sampler.picker)
        token, taken = run(step, self.at, self._held_left, self._steers, *picking, sampler.draw())
        self.refused = self.continuation(token) if taken[0] == REFUSED else None
        if self.refused:
            if not self._steers:
                return self._cut_off()
            token, taken = run(steer, self.at, self._held_left, *picking, sampler.draw())
        self._move(taken)
        self._spend(token)
        return token

    def take(self, token: int) -> bool:
        taken = self.parse.run(take, self.at, self._trie, self._held_left, self._steers, int(token))
        if taken[0] == REFUSED:
            return False
        self._move(taken)
        self._spend(token)
        return True

    def take_forced(self) -> list[int]:
        """Only straight after a move, while the forced text still stands in the chart."""
        self.refused = None
        if self._forced_end == self.at:
            return []
        start, forced = self.at, self.parse.text(self.at, self._forced_end)
        tokens = self.tokens_of(forced)
        taken, self.at, self.is_closed, is_over_budget = self.parse.run(
            take_forced,
            start,
            self._trie,
            self._held_left,
            self._steers,
            np.array(tokens, np.int32),
        )
        self._forced_end = self.at
        self.left -= taken
        if is_over_budget:
            self.refused = Continuation(forced[self.at - start :], self._forced_is_final)
            if not self._steers:
                self._cut_off()
        return tokens[:taken]

    def continuation(self, token: int) -> Continuation:
        one_more = np.empty(self.left + 2, np.int32)
        after, end, is_final = self.parse.run(take, self.at, self._trie, one_more, False, token)
        text = self.vocabulary.token_bytes[token] + self.parse.text(after, end)
        return Continuation(text, is_final)

    def allowed(self, most: int) -> Ints | None:
        tokens = np.empty(most + 1, np.int32)
        size = self.parse.run_with_rows(list_allowed, self.at, self._mask, tokens)
        return tokens[:size] if size <= most else None

    def could_end(self, written: list[int], offset: int) -> bool:
        position = FIRST
        for token in written:
            size = len(self.vocabulary.token_bytes[token])
            is_control = token in self.vocabulary.control_tokens  # and so one symbol
            if offset < size:
                if is_control and offset:
                    return False
                break
            offset -= size
            position += 1 if is_control else size
        return self.parse.run(is_accepting, position + offset)

    def scout(self) -> GrammarCursor:
        other = copy(self)
        other._held = self._held_left.copy()
        return other

    def fork(self) -> GrammarCursor:
        other = self.scout()
        other.parse = self.parse.fork()
        return other

    @property
    def _held_left(self) -> Ints:
        return self._held[: self.left + 1]

    def _move(self, taken: tuple[int, int, bool]) -> None:
        self.at, self._forced_end, self._forced_is_final = taken
        self.is_closed = self._forced_is_final and self._forced_end == self.at


@derived
def _existing_tokens(vocabulary: Vocabulary) -> Ints:
    exists = np.zeros(-(-len(vocabulary) // 32) * 32, np.bool_)
    exists[: len(vocabulary)] = list(map(bool, vocabulary.token_bytes))
    return np.packbits(exists, bitorder="little").view(np.int32)
