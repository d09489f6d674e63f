"""The automaton of the phrases, spelled out over the bytes of one kind of text."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import product

import numpy as np

from edge_automata.automaton.symbols import CALL, TOKEN
from edge_automata.automaton.work import pass_time
from edge_automata.tables.layout import Ints
from edge_automata.terms.phrases import MOST_REQUIRED, Phrases
from edge_automata.terms.product import Step
from edge_automata.terms.readings import REFUSE, Reading

_FOUND = (1 << MOST_REQUIRED) - 1

_CONTROL: Step = (TOKEN, CALL - 1, 0, 0)
"""No phrase goes on across a control token."""


class Scanner:
    """A `Follower`. Its first states are the reading's own, in which no phrase has begun."""

    shifts: tuple[int, ...] = (0,)

    def __init__(self, phrases: Phrases, reading: Reading) -> None:
        self._phrases, self._reading = phrases, reading
        self.resumed = reading.resumed
        self._markup = np.empty((len(reading.states), 256), np.int32)
        for row, (usual, others) in zip(self._markup, reading.states, strict=True):
            row[:] = usual
            row[list(map(ord, others))] = list(others.values())
        self._rows = list(_as_steps(self._markup))
        """For each state and byte, a step as `Phrases` has them."""
        for home in reading.homes:
            self._add_text(home)
        self._steps: dict[int, list[Step]] = {}

    def steps(self, state: int) -> list[Step]:
        if state not in self._steps:
            row = self._rows[state]
            lows = [0, *(np.flatnonzero(row[1:] != row[:-1]) + 1).tolist()]
            self._steps[state] = [
                (low, end - 1, step >> MOST_REQUIRED, step & _FOUND)
                for low, end, step in zip(lows, [*lows[1:], 256], row[lows].tolist(), strict=True)
                if step != REFUSE
            ] + [_CONTROL]
        return self._steps[state]

    def outlook(self, state: int, following: list[int]) -> bytes:
        return bytes(self._rows[state][following].tobytes())

    def typed_bytes(self, phrases: Iterable[str]) -> dict[int, list[int]]:
        """For each state that a phrase passes as it was typed, the bytes that come next."""
        typed = defaultdict(list)
        for phrase, state in product(phrases, self._reading.homes):
            for byte in "".join(self._reading.spellings(char)[0] for char in phrase).encode():
                if state != REFUSE:
                    typed[state].append(byte)
                    state = int(self._rows[state][byte]) >> MOST_REQUIRED
        return typed

    def _add_text(self, home: int) -> None:
        """Adds a state for each state of the phrases, and those within their characters."""
        phrases, reading = self._phrases, self._reading
        states = np.array([home, *range(len(self._rows), len(self._rows) + phrases.size - 1)])
        self._rows += [self._rows[home]] * (phrases.size - 1)  # holds their places
        endings: dict[bytes, Ints] = {}
        for char in [*phrases.chars, *reading.escaped]:
            pass_time(100 + phrases.size // 16)
            steps = phrases.steps(char)
            moved = states[steps >> MOST_REQUIRED] << MOST_REQUIRED | steps & _FOUND
            for spelling in reading.spellings(char):
                if len(spelling) > 1 or self._after(home, spelling.encode()) == home:
                    endings[spelling.encode()] = np.where(steps == REFUSE, REFUSE, moved)
            for evasion in reading.evasions(char):
                endings[evasion.encode()] = np.full(1, REFUSE, np.int32)
        rows = self._rows_after(home, b"", endings)
        for state, row in zip(states, np.broadcast_to(rows, (len(states), 256)), strict=True):
            self._rows[state] = row

    def _rows_after(self, home: int, start: bytes, endings: dict[bytes, Ints]) -> Ints:
        """The rows after the first bytes of a character: one for each state, or one for all."""
        columns: dict[int, Ints] = {}
        longer: dict[int, dict[bytes, Ints]] = defaultdict(dict)
        for spelling, steps in endings.items():
            if len(spelling) == len(start) + 1:
                columns[spelling[-1]] = steps
            else:
                longer[spelling[len(start)]][spelling] = steps
        for byte, own in longer.items():
            columns[byte] = self._as_states(self._rows_after(home, start + bytes([byte]), own))
        markup = self._after(home, start)
        usual = np.full(256, REFUSE) if markup == REFUSE else _as_steps(self._markup[markup])
        rows = np.empty((max(map(len, columns.values()), default=1), 256), np.int32)
        pass_time(30 + len(rows))
        rows[:] = usual
        for byte, steps in columns.items():
            rows[:, byte] = steps
        return rows

    def _as_states(self, rows: Ints) -> Ints:
        """Makes one state for all rows that are equal, and returns the step into each."""
        numbers: dict[bytes, int] = {}
        states = [numbers.setdefault(row.tobytes(), len(self._rows) + len(numbers)) for row in rows]
        self._rows += [np.frombuffer(row, np.int32) for row in numbers]
        return np.array(states[:1] if len(numbers) == 1 else states, np.int32) << MOST_REQUIRED

    def _after(self, state: int, data: bytes) -> int:
        for byte in data:
            state = REFUSE if state == REFUSE else int(self._markup[state, byte])
        return state


def _as_steps(states: Ints) -> Ints:
    return np.where(states == REFUSE, REFUSE, states << MOST_REQUIRED).astype(np.int32)
