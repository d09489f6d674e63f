"""The texts that a grammar allows, as forks with forced text between them."""

from typing import NamedTuple

import numpy as np

from edge_automata.automaton.symbols import TOKEN
from edge_automata.kernels.earley import REFUSED
from edge_automata.parse import Parse
from edge_automata.tables.layout import FIRST, read_only
from edge_automata.tables.tables import Tables
from edge_decode.kernels.follow import follow

_MOST_WAYS = 48


class Fork(NamedTuple):
    at: int
    forced: bytes
    """The text that had to follow the piece that led here."""
    ways: bytes | None
    """The bytes that may come next, or None if they are many."""
    closing: bytes
    """The first byte of the shortest way to the end, if it has one."""


class Paths:
    """A fork holds until a piece is followed from an earlier one. No tables allow any text."""

    def __init__(self, tables: Tables | None) -> None:
        self._parse = Parse(tables) if tables else None
        self._ways = np.empty(_MOST_WAYS, np.int32)

    def start(self) -> Fork:
        fork = self.follow(Fork(FIRST, b"", None, b""), b"")
        assert fork
        return fork

    def follow(self, fork: Fork, piece: bytes | list[int]) -> Fork | None:
        """The fork after a piece of text or of symbols, or None if the grammar refuses it."""
        if not self._parse:
            return fork
        symbols = read_only(np.fromiter(piece, np.int32, len(piece)))
        at, size, closing = self._parse.run(follow, fork.at, symbols, self._ways)
        if at == REFUSED:
            return None
        return Fork(
            at,
            self._parse.text(fork.at + len(piece), at),
            bytes(self._ways[:size].tolist()) if size < _MOST_WAYS else None,
            bytes([closing]) if 0 <= closing < TOKEN else b"",
        )
