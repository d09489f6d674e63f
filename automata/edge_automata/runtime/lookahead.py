"""Walks a grammar over draft text, from one branch point to the next, for speculative decoding."""

from typing import NamedTuple

import numpy as np

from edge_automata.fsm.dfa import TOKEN
from edge_automata.jit.arrays import read_only
from edge_automata.kernels.earley import REFUSED
from edge_automata.kernels.forced import follow
from edge_automata.kernels.layout import FIRST
from edge_automata.parse import Parse
from edge_automata.tables.tables import Tables

_MAX_NEXT_BYTES = 48


class BranchPoint(NamedTuple):
    """A place where the grammar leaves a choice."""

    position: int
    forced: bytes
    """The text that the grammar forced on the way here, after the text that was followed."""
    next_bytes: bytes | None
    """The bytes that may come next, or None if there are many, as inside a string."""
    closing_byte: bytes
    """The first byte of the shortest way to finish. Empty if the answer may end here."""


class Lookahead:
    """Follows text through a grammar's tables. Without tables, any text is allowed.

    A branch point stays valid until text is followed from an earlier one.
    """

    def __init__(self, tables: Tables | None) -> None:
        self._parse = Parse(tables) if tables else None
        self._next_bytes = np.empty(_MAX_NEXT_BYTES, np.int32)

    def start(self) -> BranchPoint:
        """Returns the first branch point of an answer."""
        point = self.follow(BranchPoint(FIRST, b"", None, b""), b"")
        assert point
        return point

    def follow(self, point: BranchPoint, text: bytes | int) -> BranchPoint | None:
        """Returns the next branch point after bytes or a control token, or None if not allowed."""
        if not self._parse:
            return point
        given = [TOKEN + text] if isinstance(text, int) else text
        symbols = read_only(np.fromiter(given, np.int32, len(given)))
        at, size, closing = self._parse.run(follow, point.position, symbols, self._next_bytes)
        if at == REFUSED:
            return None
        return BranchPoint(
            at,
            self._parse.get_text(point.position + len(symbols), at),
            bytes(self._next_bytes[:size].tolist()) if size < _MAX_NEXT_BYTES else None,
            bytes([closing]) if 0 <= closing < TOKEN else b"",
        )
