"""Banned and required phrases as one automaton over characters, after Aho and Corasick."""

from dataclasses import dataclass
from functools import cache
from unicodedata import normalize

import numpy as np

from edge_automata.tables.layout import Ints
from edge_automata.terms.readings import REFUSE
from edge_automata.terms.record import TermsError

MOST_REQUIRED = 6
"""An answer's state holds which of them it has met, so each one doubles the automata."""
_MOST_CELLS = 20_000_000
_MOST_STATES = 20_000

_LAST_CASED = 0x1E943


@dataclass(frozen=True)
class Wording:
    """The part of a request's terms that speaks of the text."""

    ban: tuple[str, ...]
    require: tuple[str, ...]
    match_case: bool


class Phrases:
    """A state is the longest start of a phrase that the text ends with. State 0 is none.

    A *step* is `state << MOST_REQUIRED | found`, with a bit of `found` for each required phrase
    that has just ended. It is REFUSE where a banned one has.
    """

    def __init__(self, wording: Wording) -> None:
        if len(wording.require) > MOST_REQUIRED:
            reason = f"holds {len(wording.require)} phrases; give at most {MOST_REQUIRED}"
            raise TermsError(reason, "require")
        fold = str if wording.match_case else str.casefold
        forms = [it for word in wording.ban for it in (word, *_composed_and_not(word))]
        marked = [(fold(word), REFUSE) for word in forms]
        marked += [(fold(phrase), 1 << bit) for bit, phrase in enumerate(wording.require)]
        self._letters = {
            char: column for column, char in enumerate(sorted({c for t, _ in marked for c in t}))
        }
        self._targets, self._marks = _search_table(marked, self._letters)
        self.size = len(self._marks)
        self._folds = {char: char for char in self._letters}
        if not wording.match_case:
            self._folds |= {c: f for c, f in _folds().items() if self._letters.keys() & set(f)}

    @property
    def chars(self) -> list[str]:
        """Those that can be part of a phrase. Any other leads to state 0."""
        return list(self._folds)

    def steps(self, char: str) -> Ints:
        """For each state, the step on one character."""
        states, found = np.arange(self.size), np.zeros(self.size, np.int32)
        for letter in self._folds.get(char, char):
            states = self._targets[states, self._letters.get(letter, -1)]
            found |= self._marks[states]
        return (states << MOST_REQUIRED | found).astype(np.int32)


def _composed_and_not(word: str) -> tuple[str, str]:
    return normalize("NFC", word), normalize("NFD", word)


@cache
def _folds() -> dict[str, str]:
    return {c: c.casefold() for c in map(chr, range(_LAST_CASED + 1)) if c.casefold() != c}


def _search_table(marked: list[tuple[str, int]], letters: dict[str, int]) -> tuple[Ints, Ints]:
    """The target for each state and letter, with a last column for all others, and the marks."""
    most = min(_MOST_STATES, _MOST_CELLS // max(len(letters), 1))
    children: list[dict[int, int]] = [{}]
    marks = [0]
    for text, mark in marked:
        state = 0
        for column in map(letters.__getitem__, text):
            state = children[state].setdefault(column, len(children))
            if state == len(children):
                children.append({})
                marks.append(0)
        marks[state] |= mark
        if len(children) - 1 > most:
            raise TermsError(
                f"the phrases are too long together (over {most:,} characters); give fewer",
                "ban" if mark == REFUSE else "require",
            )
    targets = np.zeros((len(children), len(letters) + 1), np.int32)
    pending = [(0, 0)]  # a state, and the state of its longest proper ending
    for state, ending in pending:
        marks[state] |= marks[ending]
        targets[state] = targets[ending]
        for column, child in children[state].items():
            pending.append((child, int(targets[state, column])))
            targets[state, column] = child
    return targets, np.array(marks, np.int32)
