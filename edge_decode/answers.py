"""An answer as it is written: held to a grammar, or free."""

import codecs
from abc import ABC, abstractmethod
from functools import lru_cache
from itertools import accumulate, takewhile
from operator import eq
from random import Random

import numpy as np

from edge_automata.kernels.budget import UNSET, admit_forced
from edge_automata.kernels.forced import spell_forced
from edge_automata.parse import Parse
from edge_automata.tables.layout import FIRST, Ints
from edge_automata.tables.tables import Tables
from edge_automata.vocabulary import Vocabulary
from edge_decode.kernels import NO_TOKEN, Floats, pick, step
from edge_decode.sampling import Sampling


class Answer(ABC):
    def __init__(self, vocabulary: Vocabulary, sampling: Sampling, mask: Ints) -> None:
        self.tokens: list[int] = []
        self.forced_tokens = 0
        self.is_over = False
        self._overruled: list[tuple[int, bytes]] = []  # what the model wanted, after which tokens
        self._vocabulary = vocabulary
        self._temperature = float(sampling.temperature)
        self._random = Random(None if sampling.seed is None else str(int(sampling.seed)))
        self._mask = mask
        self._weights = np.empty(32 * len(self._mask), np.float32)

    @property
    def data(self) -> bytes:
        return b"".join(self._vocabulary.token_bytes[token] for token in self.tokens)

    @property
    def cuts(self) -> list[int]:
        """The byte offsets at which the budget made the text leave what the model wanted."""
        data, texts = self.data, self._vocabulary.token_bytes
        starts = [0, *accumulate(len(texts[token]) for token in self.tokens)]
        return [
            start + sum(takewhile(bool, map(eq, wanted, data[start:])))
            for tokens, wanted in self._overruled
            if not data.startswith(wanted, start := starts[tokens])
        ]

    @abstractmethod
    def take_forced(self) -> list[int]:
        """Writes the tokens that need no model, and returns them."""

    @abstractmethod
    def take_next(self, logits: Floats) -> list[int]:
        """Writes one token and returns it, or returns none if the answer ends instead."""

    def _write(self, wanted: int, token: int) -> list[int]:
        if token != wanted:
            self._overruled.append((len(self.tokens), self._vocabulary.token_bytes[wanted]))
        if token == NO_TOKEN or token in self._vocabulary.end_tokens:
            self.is_over = True
            return []
        self.tokens.append(token)
        return [token]


@lru_cache(maxsize=1)
def _existing_tokens(vocabulary: Vocabulary) -> Ints:
    exists = np.zeros(-(-len(vocabulary) // 32) * 32, np.bool_)
    exists[: len(vocabulary)] = list(map(bool, vocabulary.token_bytes))
    return np.packbits(exists, bitorder="little").view(np.int32)


class FreeAnswer(Answer):
    def __init__(self, vocabulary: Vocabulary, budget: int, sampling: Sampling) -> None:
        super().__init__(vocabulary, sampling, _existing_tokens(vocabulary))
        self._budget = budget

    def take_forced(self) -> list[int]:
        return []

    def take_next(self, logits: Floats) -> list[int]:
        draw = self._random.random()
        wanted = pick(logits, self._mask, self._temperature, draw, self._weights)
        fits = len(self.tokens) < self._budget or wanted in self._vocabulary.end_tokens
        return self._write(wanted, wanted if fits else NO_TOKEN)


class GrammarAnswer(Answer):
    """The budget is at least the grammar's `min_tokens`."""

    def __init__(
        self, tables: Tables, vocabulary: Vocabulary, budget: int, sampling: Sampling
    ) -> None:
        super().__init__(vocabulary, sampling, np.zeros(tables.lexicon.mask_words, np.int32))
        self._parse = Parse(tables)
        self._trie = tables.lexicon.trie
        self._held = np.full(budget + 1, UNSET, np.int32)
        self._at = FIRST
        limit = len(self._held) * self._trie.longest
        self._forced_end, self._is_closed = self._parse.run(spell_forced, FIRST, limit)

    def take_forced(self) -> list[int]:
        if self._forced_end == self._at:
            self.is_over |= self._is_closed
            return []
        try:
            text, _ = codecs.utf_8_decode(self._parse.text(self._at, self._forced_end))
        except UnicodeDecodeError:  # the last token stopped inside a character
            return []
        tokens = self._vocabulary.encode(text)
        taken, self._at, self.is_over = self._parse.run(
            admit_forced, self._at, self._trie, self._held_left, np.array(tokens, np.int32)
        )
        self.tokens += tokens[:taken]
        self.forced_tokens += taken
        return tokens[:taken]

    def take_next(self, logits: Floats) -> list[int]:
        draw = self._random.random
        dice = (self._temperature, draw(), draw())
        wanted, token, self._at, self._forced_end, self._is_closed = self._parse.run_with_rows(
            step, self._at, self._held_left, self._mask, logits, self._weights, dice
        )
        return self._write(wanted, token)

    @property
    def _held_left(self) -> Ints:
        return self._held[: len(self._held) - len(self.tokens)]
