"""One answer's way through a grammar, token by token."""

from __future__ import annotations

from operator import index

import numpy as np
from numpy.typing import NDArray

from edge_automata.kernels import earley, forced, masks
from edge_automata.limits import LIMITS
from edge_automata.parse import Parse
from edge_automata.tables.layout import FIRST


class Matcher:
    """Made by `Grammar.matcher()`. Each thread needs its own."""

    def __init__(self, parse: Parse) -> None:
        self._parse = parse
        self._lexicon = parse.tables.lexicon
        self._positions = [FIRST]  # before any token, and after each

    @property
    def is_accepting(self) -> bool:
        """Whether the answer may end here."""
        return self._parse.run(earley.is_accepting, self._positions[-1])

    def fill_mask(self, out: NDArray[np.int32]) -> None:
        """Sets bit `t % 32` of `out[t // 32]` for each allowed token t, and clears all others."""
        words = self._lexicon.mask_words
        if not (
            isinstance(out, np.ndarray)
            and out.dtype == np.int32
            and out.ndim == 1
            and len(out) >= words
            and out.flags.carray
        ):
            raise ValueError(
                f"a mask is a writable, contiguous int32 array of {words} or more words"
            )
        self._parse.run_with_rows(masks.fill_mask, self._positions[-1], out)

    def advance(self, token_id: int) -> bool:
        """Takes a token. Returns False, and changes nothing, if it is not allowed."""
        token = index(token_id)
        if not 0 <= token < self._lexicon.size:
            return False
        after = self._parse.run(earley.advance, self._positions[-1], self._lexicon.trie, token)
        if after == earley.REFUSED:
            return False
        self._positions.append(after)
        return True

    def rollback(self, n: int) -> None:
        """Takes back the last `n` tokens."""
        taken = len(self._positions) - 1
        if not 0 <= n <= taken:
            raise ValueError(f"cannot take back {n} tokens: {taken} were taken")
        del self._positions[taken + 1 - n :]

    def fork(self) -> Matcher:
        """An independent copy, which can also roll back."""
        other = Matcher(self._parse.fork())
        other._positions = self._positions.copy()
        return other

    def forced_bytes(self) -> bytes:
        """The bytes that every answer has next. They may stop inside a character."""
        at = self._positions[-1]
        end, _ = self._parse.run(forced.spell_forced, at, LIMITS.shortest_answer_bytes)
        return self._parse.text(at, end)


def witness_of(matcher: Matcher) -> list[int]:
    return matcher._parse.witness(matcher._positions[-1])
