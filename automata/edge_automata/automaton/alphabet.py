"""What a vocabulary can spell one piece at a time.

Automata are cut down to this alphabet, so any text that leads to their end can be written with
tokens that exist, from wherever a token stops. That is what rules out dead ends.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edge_automata import ranges
from edge_automata.tables.layout import Ints


@dataclass(frozen=True)
class Alphabet:
    chars: ranges.Ranges
    byte_values: frozenset[int]

    @cached_property
    def bounds(self) -> Ints:
        """The first and last of each range of `chars`, in a row."""
        return np.array(self.chars, np.int32).reshape(-1)

    @cached_property
    def has_byte(self) -> Ints:
        return np.array([byte in self.byte_values for byte in range(256)], np.int32)

    @staticmethod
    def of(texts: Sequence[bytes]) -> Alphabet:
        """From the bytes of the tokens that are text."""
        try:
            whole = [text.decode() for text in texts]
        except UnicodeDecodeError:
            # A token can stop inside a character, and only single bytes are sure to finish it.
            return Alphabet(ranges.SCALARS, frozenset(text[0] for text in texts if len(text) == 1))
        singles = (ord(text) for text in whole if len(text) == 1)
        return Alphabet(ranges.merge((char, char) for char in singles), frozenset(range(256)))
