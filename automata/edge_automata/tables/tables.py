"""One grammar's tables for one vocabulary, shared by all of its matchers and threads."""

from threading import Lock

from edge_automata.limits import LIMITS
from edge_automata.tables.layout import Automaton, Rows
from edge_automata.tables.lexicon import Lexicon
from edge_automata.tables.rows import RowBuilder


class Tables:
    """The automaton and stored rows never change. Other rows go into a bounded overlay."""

    def __init__(self, automaton: Automaton, stored: Rows, lexicon: Lexicon) -> None:
        self.automaton, self.stored, self.lexicon = automaton, stored, lexicon
        self.lock = Lock()
        """Held while the overlay is read or changed."""
        self._start_overlay()

    def add_row(self, state: int, start: int, stop: int) -> None:
        self._builder.add(state, start, stop)
        self.overlay = self._builder.rows()

    def drop_full_overlay(self) -> bool:
        """Whether it was full. Only once per mask, since one row names the nodes of the next."""
        is_full = self._builder.byte_size > LIMITS.overlay_row_bytes
        if is_full:
            self._start_overlay()
        return is_full

    def _start_overlay(self) -> None:
        self._builder = RowBuilder(self.automaton, self.lexicon, self.stored)
        self.overlay = self._builder.rows()
