"""The public matcher, which follows one answer through a grammar and masks the next token."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from operator import index

import numpy as np
from numpy.typing import NDArray

from edge_automata.errors import MatcherError, short_repr
from edge_automata.forks import delaying_forks
from edge_automata.jit.dispatch import compile_entry_point
from edge_automata.kernels import earley, fast_path, forced, masks
from edge_automata.kernels.chart import ChartFull, RowMissing
from edge_automata.kernels.earley import REFUSED
from edge_automata.kernels.layout import FIRST
from edge_automata.limits import LIMITS
from edge_automata.parse import Parse

_NO_MASK = np.zeros(1, np.int32)


@cache
@delaying_forks()
def _compile_entry_points() -> tuple[Callable[..., None], Callable[..., int]]:
    fill_mask = compile_entry_point(fast_path.fill_mask, (0, 0, _NO_MASK))
    return fill_mask, compile_entry_point(fast_path.advance, (0, 0, 0))


class Matcher:
    """Tracks one answer, token by token. Get one from `Grammar.matcher()` for each thread."""

    def __init__(self, parse: Parse) -> None:
        self._parse = parse
        self._token_index = parse.tables.token_index
        self._size = self._token_index.size
        self._address = parse.store_arrays()
        self._fill_mask, self._advance = _compile_entry_points()
        self._checked: NDArray[np.int32] = _NO_MASK  # the last valid `out`
        self._checked_shape: tuple[int, ...] = ()
        self._positions = [FIRST]  # before any token, and after each

    @property
    def is_accepting(self) -> bool:
        """Whether the answer may end here."""
        return self._parse.run(earley.is_accepting, self._positions[-1])

    def fill_mask(self, out: NDArray[np.int32]) -> None:
        """Sets bit `t % 32` of `out[t // 32]` for each allowed token t, and clears all others."""
        if out is not self._checked or out.shape != self._checked_shape:
            self._check_mask(out)
        try:
            self._fill_mask(self._address, self._positions[-1], out)
        except (ChartFull, RowMissing):
            with delaying_forks():
                self._parse.run_with_rows(masks.fill_mask, self._positions[-1], out)
            self._parse.store_arrays()

    def advance(self, token_id: int) -> bool:
        """Takes a token. Returns False, and changes nothing, if it is not allowed."""
        token = index(token_id)
        if not 0 <= token < self._size:
            return False
        try:
            after = self._advance(self._address, self._positions[-1], token)
        except ChartFull:
            after = self._parse.run(
                earley.advance, self._positions[-1], self._token_index.trie, token
            )
        if after == REFUSED:
            return False
        self._positions.append(after)
        return True

    def rollback(self, n: int) -> None:
        """Undoes the last `n` tokens."""
        taken = len(self._positions) - 1
        if not 0 <= n <= taken:
            raise MatcherError(f"cannot take back {short_repr(n)} tokens: {taken} were taken")
        del self._positions[taken + 1 - n :]

    def fork(self) -> Matcher:
        """Returns an independent copy, which can also roll back the tokens taken so far."""
        other = Matcher(self._parse.fork())
        other._positions = self._positions.copy()
        return other

    def forced_bytes(self) -> bytes:
        """Returns the bytes that must come next. They may stop inside a character."""
        at = self._positions[-1]
        end, _ = self._parse.run(forced.scan_forced, at, LIMITS.shortest_answer_bytes)
        return self._parse.get_text(at, end)

    def _check_mask(self, out: NDArray[np.int32]) -> None:
        words = self._token_index.mask_words
        if not (
            isinstance(out, np.ndarray)
            and out.dtype == np.int32
            and out.ndim == 1
            and len(out) >= words
            and out.flags.carray
        ):
            raise MatcherError(
                f"the mask must be a writable, contiguous int32 array of {words} or more words"
            )
        self._checked, self._checked_shape = out, out.shape


def find_witness(matcher: Matcher) -> list[int]:
    """Returns a short list of tokens that completes the matcher's answer."""
    return matcher._parse.find_witness(matcher._positions[-1])
