"""What a vocabulary can spell one piece at a time.

Automata are cut down to this alphabet, so any text that leads to their end can be written with
tokens that exist, from wherever a token stops. That is what rules out dead ends.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from edge_automata import ranges


@dataclass(frozen=True)
class Alphabet:
    chars: ranges.Ranges
    byte_values: frozenset[int]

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
