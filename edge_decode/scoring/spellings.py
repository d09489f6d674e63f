"""The tokens of a vocabulary, found by how they are spelled."""

from bisect import bisect_left

import numpy as np
from numpy.typing import NDArray

from edge_automata.vocabulary import Vocabulary
from edge_decode.derived import derived

Selection = NDArray[np.bool_]
"""By token."""


class Spellings:
    def __init__(self, vocabulary: Vocabulary) -> None:
        texts = vocabulary.token_bytes
        tokens = sorted(filter(texts.__getitem__, range(len(texts))), key=texts.__getitem__)
        self.tokens = np.array(tokens, np.int32)
        """All that exist, in the order of their bytes."""
        self._texts = [texts[token] for token in tokens]
        self._size = len(texts)
        self.longest = max(map(len, texts))
        self.breaks: Selection = np.array([_breaks(text) for text in texts])
        """The tokens that go on with no word: punctuation, a new line, a control token."""
        self.breaks[list(vocabulary.control_tokens)] = True

    def starting_with(self, data: bytes) -> Selection:
        return self._between([(data, data + b"\xff" * self.longest)])

    def starts_of(self, data: bytes) -> Selection:
        starts = (data[:size] for size in range(1, min(len(data), self.longest) + 1))
        return self._between([(start, start + b"\0") for start in starts])

    def _between(self, bounds: list[tuple[bytes, bytes]]) -> Selection:
        selection = np.zeros(self._size, np.bool_)
        for low, high in bounds:
            first, last = bisect_left(self._texts, low), bisect_left(self._texts, high)
            selection[self.tokens[first:last]] = True
        return selection


@derived
def spellings_of(vocabulary: Vocabulary) -> Spellings:
    return Spellings(vocabulary)


def _breaks(text: bytes) -> bool:
    first = text.lstrip(b" ")[:1]
    return bool(first) and first.isascii() and not first.isalnum() and first not in b"_-"
