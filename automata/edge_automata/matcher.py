"""One answer's way through a grammar, token by token."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from operator import index

import numpy as np
from numpy.typing import NDArray

from edge_automata.errors import MatcherError
from edge_automata.forks import delaying_forks
from edge_automata.kernels import earley, forced, masks, pinned
from edge_automata.kernels.earley import REFUSED
from edge_automata.kernels.jit import ChartFull, RowMissing, entry_point
from edge_automata.limits import LIMITS
from edge_automata.parse import Parse
from edge_automata.quoting import shown
from edge_automata.tables.layout import FIRST

_NO_MASK = np.zeros(1, np.int32)


@cache
@delaying_forks()
def _entry_points() -> tuple[Callable[..., None], Callable[..., int]]:
    return entry_point(pinned.fill_mask, (0, 0, _NO_MASK)), entry_point(pinned.advance, (0, 0, 0))


class Matcher:
    """Made by `Grammar.matcher()`. Each thread needs its own."""

    def __init__(self, parse: Parse) -> None:
        self._parse = parse
        self._lexicon = parse.tables.lexicon
        self._size = self._lexicon.size
        self._address = parse.pin()
        self._fill_mask, self._advance = _entry_points()
        self._checked: NDArray[np.int32] = _NO_MASK  # the last `out`, and its shape then
        self._checked_shape: tuple[int, ...] = ()
        self._positions = [FIRST]  # before any token, and after each

    @property
    def is_accepting(self) -> bool:
        """Whether the answer may end here."""
        return self._parse.run(earley.is_accepting, self._positions[-1])

    def fill_mask(self, out: NDArray[np.int32]) -> None:
        """Sets bit `t % 32` of `out[t // 32]` for each allowed token t, and clears all others."""
        if out is not self._checked or out.shape != self._checked_shape:
            self._check(out)
        try:
            self._fill_mask(self._address, self._positions[-1], out)
        except (ChartFull, RowMissing):
            with delaying_forks():
                self._parse.run_with_rows(masks.fill_mask, self._positions[-1], out)
            self._parse.pin()

    def advance(self, token_id: int) -> bool:
        """Takes a token. Returns False, and changes nothing, if it is not allowed."""
        token = index(token_id)
        if not 0 <= token < self._size:
            return False
        try:
            after = self._advance(self._address, self._positions[-1], token)
        except ChartFull:
            after = self._parse.run(earley.advance, self._positions[-1], self._lexicon.trie, token)
        if after == REFUSED:
            return False
        self._positions.append(after)
        return True

    def rollback(self, n: int) -> None:
        """Takes back the last `n` tokens."""
        taken = len(self._positions) - 1
        if not 0 <= n <= taken:
            raise MatcherError(f"cannot take back {shown(n)} tokens: {taken} were taken")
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

    def _check(self, out: NDArray[np.int32]) -> None:
        words = self._lexicon.mask_words
        if not (
            isinstance(out, np.ndarray)
            and out.dtype == np.int32
            and out.ndim == 1
            and len(out) >= words
            and out.flags.carray
        ):
            raise MatcherError(
                f"a mask is a writable, contiguous int32 array of {words} or more words"
            )
        self._checked, self._checked_shape = out, out.shape


def witness_of(matcher: Matcher) -> list[int]:
    return matcher._parse.witness(matcher._positions[-1])
