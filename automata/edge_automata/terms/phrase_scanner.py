"""Combines the phrase automaton with a format's markup into one DFA over bytes."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import product

import numpy as np

from edge_automata.fsm.compile_budget import poll_interrupt
from edge_automata.fsm.dfa import CALL, TOKEN
from edge_automata.jit.arrays import Ints
from edge_automata.terms.markup import REFUSE, Markup
from edge_automata.terms.phrases import MAX_REQUIRED, PhraseAutomaton
from edge_automata.terms.product import Transition

_FOUND_BITS = (1 << MAX_REQUIRED) - 1

_CONTROL: Transition = (TOKEN, CALL - 1, 0, 0)
"""A control token resets the search: no phrase continues across one."""


class PhraseScanner:
    """A `FilterAutomaton` that refuses banned phrases and reports required ones.

    Its first states are those of the markup, in which no phrase has begun.
    """

    shifts: tuple[int, ...] = (0,)

    def __init__(self, phrases: PhraseAutomaton, markup: Markup) -> None:
        self._phrases, self._markup = phrases, markup
        self.resume_state = markup.resume_state
        self._markup_table = np.empty((len(markup.states), 256), np.int32)
        for row, (usual, others) in zip(self._markup_table, markup.states, strict=True):
            row[:] = usual
            row[list(map(ord, others))] = list(others.values())
        self._rows = list(_to_steps(self._markup_table))
        """For each state, int32 [256]: the step on each byte, packed as in `PhraseAutomaton`."""
        for content_state in markup.content_states:
            self._add_content_states(content_state)
        self._transitions: dict[int, list[Transition]] = {}

    def get_transitions(self, state: int) -> list[Transition]:
        if state not in self._transitions:
            row = self._rows[state]
            lows = [0, *(np.flatnonzero(row[1:] != row[:-1]) + 1).tolist()]
            self._transitions[state] = [
                (low, end - 1, step >> MAX_REQUIRED, step & _FOUND_BITS)
                for low, end, step in zip(lows, [*lows[1:], 256], row[lows].tolist(), strict=True)
                if step != REFUSE
            ] + [_CONTROL]
        return self._transitions[state]

    def get_equivalence_key(self, state: int, following: list[int]) -> bytes:
        return bytes(self._rows[state][following].tobytes())

    def map_literal_bytes(self, phrases: Iterable[str]) -> dict[int, list[int]]:
        """Returns, by state, the next bytes that spell the phrases in their original case."""
        by_state = defaultdict(list)
        for phrase, state in product(phrases, self._markup.content_states):
            for byte in "".join(self._markup.spellings(char)[0] for char in phrase).encode():
                if state != REFUSE:
                    by_state[state].append(byte)
                    state = int(self._rows[state][byte]) >> MAX_REQUIRED
        return by_state

    def _add_content_states(self, content_state: int) -> None:
        """Adds a state for each state of the phrase automaton, and for partial characters."""
        phrases, markup = self._phrases, self._markup
        states = np.array(
            [content_state, *range(len(self._rows), len(self._rows) + phrases.size - 1)]
        )
        self._rows += [self._rows[content_state]] * (phrases.size - 1)  # placeholders
        endings: dict[bytes, Ints] = {}
        for char in [*phrases.chars, *markup.escaped]:
            poll_interrupt(100 + phrases.size // 16)
            steps = phrases.compute_steps(char)
            moved = states[steps >> MAX_REQUIRED] << MAX_REQUIRED | steps & _FOUND_BITS
            for spelling in markup.spellings(char):
                if (
                    len(spelling) > 1
                    or self._scan_markup(content_state, spelling.encode()) == content_state
                ):
                    endings[spelling.encode()] = np.where(steps == REFUSE, REFUSE, moved)
            for spelling in markup.other_spellings(char):
                endings[spelling.encode()] = np.full(1, REFUSE, np.int32)
        rows = self._build_rows(content_state, b"", endings)
        for state, row in zip(states, np.broadcast_to(rows, (len(states), 256)), strict=True):
            self._rows[state] = row

    def _build_rows(self, content_state: int, start: bytes, endings: dict[bytes, Ints]) -> Ints:
        """Returns the rows that follow `start`, the first bytes of a character.

        The result is int32 [phrase states, 256], or [1, 256] if the state makes no difference.
        """
        columns: dict[int, Ints] = {}
        longer: dict[int, dict[bytes, Ints]] = defaultdict(dict)
        for spelling, steps in endings.items():
            if len(spelling) == len(start) + 1:
                columns[spelling[-1]] = steps
            else:
                longer[spelling[len(start)]][spelling] = steps
        for byte, group in longer.items():
            columns[byte] = self._intern_rows(
                self._build_rows(content_state, start + bytes([byte]), group)
            )
        markup = self._scan_markup(content_state, start)
        usual = np.full(256, REFUSE) if markup == REFUSE else _to_steps(self._markup_table[markup])
        rows = np.empty((max(map(len, columns.values()), default=1), 256), np.int32)
        poll_interrupt(30 + len(rows))
        rows[:] = usual
        for byte, steps in columns.items():
            rows[:, byte] = steps
        return rows

    def _intern_rows(self, rows: Ints) -> Ints:
        """Adds one state for each distinct row, and returns the step into each row's state."""
        numbers: dict[bytes, int] = {}
        states = [numbers.setdefault(row.tobytes(), len(self._rows) + len(numbers)) for row in rows]
        self._rows += [np.frombuffer(row, np.int32) for row in numbers]
        return np.array(states[:1] if len(numbers) == 1 else states, np.int32) << MAX_REQUIRED

    def _scan_markup(self, state: int, data: bytes) -> int:
        for byte in data:
            state = REFUSE if state == REFUSE else int(self._markup_table[state, byte])
        return state


def _to_steps(states: Ints) -> Ints:
    return np.where(states == REFUSE, REFUSE, states << MAX_REQUIRED).astype(np.int32)
