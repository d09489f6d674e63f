"""The data that matching needs about a vocabulary, computed once and shared by all grammars."""

from __future__ import annotations

import hashlib
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from edge_automata.errors import VocabularyError
from edge_automata.fsm.dfa import TOKEN
from edge_automata.fsm.utf8 import Alphabet
from edge_automata.kernels.layout import Trie
from edge_automata.kernels.trie import build_trie
from edge_automata.vocabulary import Vocabulary

_TOKEN_INDEXES: WeakKeyDictionary[Vocabulary, TokenIndex] = WeakKeyDictionary()


def get_token_index(vocabulary: Vocabulary) -> TokenIndex:
    """Returns the vocabulary's index, building it on first use."""
    if not isinstance(vocabulary, Vocabulary):
        raise VocabularyError(f"{vocabulary!r:.80} is not a Vocabulary; use Vocabulary.load(path)")
    if vocabulary not in _TOKEN_INDEXES:
        _TOKEN_INDEXES[vocabulary] = TokenIndex(vocabulary)
    return _TOKEN_INDEXES[vocabulary]


class TokenIndex:
    """A vocabulary's token trie, alphabet, mask size and fingerprint."""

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
        return Alphabet.from_tokens(self._spellings)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the tokens' ids and bytes. It ignores which of them are control tokens."""
        lengths = np.fromiter(map(len, self.token_bytes), "<i4", self.size)
        return hashlib.sha256(lengths.tobytes() + b"".join(self.token_bytes)).hexdigest()

    def _build_trie(self, end_tokens: tuple[int, ...]) -> Trie:
        spellings, control = self._spellings.copy(), np.array(self.control_tokens, np.int32)
        texts = sorted(filter(spellings.__getitem__, range(self.size)), key=spellings.__getitem__)
        for token in self.control_tokens:
            spellings[token] = b"\0"  # a placeholder for the token's one symbol
        offsets = np.zeros(self.size + 1, np.int32)
        np.cumsum(np.fromiter(map(len, spellings), np.int32, self.size), out=offsets[1:])
        symbols = np.frombuffer(b"".join(spellings), np.uint8).astype(np.int32)
        symbols[offsets[control]] = TOKEN + control
        return build_trie(texts + self.control_tokens, symbols, offsets, end_tokens)
