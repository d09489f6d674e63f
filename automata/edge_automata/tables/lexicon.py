"""What the automata need of a vocabulary, worked out once for each."""

from __future__ import annotations

import hashlib
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from edge_automata.automaton.alphabet import Alphabet
from edge_automata.automaton.symbols import TOKEN
from edge_automata.errors import VocabularyError
from edge_automata.tables.layout import Trie
from edge_automata.tables.trie import new_trie
from edge_automata.vocabulary import Vocabulary

_LEXICONS: WeakKeyDictionary[Vocabulary, Lexicon] = WeakKeyDictionary()


def lexicon_of(vocabulary: Vocabulary) -> Lexicon:
    if not isinstance(vocabulary, Vocabulary):
        raise VocabularyError(f"{vocabulary!r:.80} is no vocabulary. Give Vocabulary.load(path)")
    if vocabulary not in _LEXICONS:
        _LEXICONS[vocabulary] = Lexicon(vocabulary)
    return _LEXICONS[vocabulary]


class Lexicon:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.token_bytes = vocabulary.token_bytes
        self.control_tokens = sorted(vocabulary.control_tokens)
        self.size = len(vocabulary)
        self.mask_words = -(-self.size // 32)
        self._spellings = list(self.token_bytes)
        for token in self.control_tokens:
            self._spellings[token] = b""
        self.trie = self._build_trie(vocabulary.end_tokens)

    @cached_property
    def alphabet(self) -> Alphabet:
        return Alphabet.of(self._spellings)

    @cached_property
    def fingerprint(self) -> str:
        """Of the tokens' ids and bytes. Which of them are control tokens is no part of it."""
        lengths = np.fromiter(map(len, self.token_bytes), "<i4", self.size)
        return hashlib.sha256(lengths.tobytes() + b"".join(self.token_bytes)).hexdigest()

    def _build_trie(self, end_tokens: tuple[int, ...]) -> Trie:
        spellings, control = self._spellings.copy(), np.array(self.control_tokens, np.int32)
        texts = sorted(filter(spellings.__getitem__, range(self.size)), key=spellings.__getitem__)
        for token in self.control_tokens:
            spellings[token] = b"\0"  # holds the place of its symbol
        offsets = np.zeros(self.size + 1, np.int32)
        np.cumsum(np.fromiter(map(len, spellings), np.int32, self.size), out=offsets[1:])
        symbols = np.frombuffer(b"".join(spellings), np.uint8).astype(np.int32)
        symbols[offsets[control]] = TOKEN + control
        return new_trie(texts + self.control_tokens, symbols, offsets, end_tokens)
