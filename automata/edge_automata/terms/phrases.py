"""An Aho-Corasick automaton over characters that finds banned and required phrases."""

from dataclasses import dataclass
from functools import cache
from unicodedata import normalize

import numpy as np

from edge_automata.jit.arrays import Ints
from edge_automata.terms.markup import REFUSE
from edge_automata.terms.request import TermsError

MAX_REQUIRED = 6
"""Each required phrase doubles the automata, since a state records which have been seen."""
_MAX_TABLE_CELLS = 20_000_000
_MAX_STATES = 20_000

_LAST_CASED_CODE_POINT = 0x1E943


@dataclass(frozen=True)
class PhraseTerms:
    """The fields of `Terms` that concern phrases, as a hashable cache key."""

    ban: tuple[str, ...]
    require: tuple[str, ...]
    match_case: bool


class PhraseAutomaton:
    """Each state is the longest prefix of a phrase that the text ends with. State 0 is empty.

    A *step* packs a transition as `state << MAX_REQUIRED | found`, where `found` has a bit for each
    required phrase that just ended. The step is REFUSE if a banned phrase just ended.
    """

    def __init__(self, terms: PhraseTerms) -> None:
        if len(terms.require) > MAX_REQUIRED:
            reason = f"holds {len(terms.require)} phrases; give at most {MAX_REQUIRED}"
            raise TermsError(reason, "require")
        fold = str if terms.match_case else str.casefold
        forms = [it for word in terms.ban for it in (word, *_normalize_both_ways(word))]
        patterns = [(fold(word), REFUSE) for word in forms]
        patterns += [(fold(phrase), 1 << bit) for bit, phrase in enumerate(terms.require)]
        self._letters = {
            char: column for column, char in enumerate(sorted({c for t, _ in patterns for c in t}))
        }
        self._targets, self._outputs = _build_search_table(patterns, self._letters)
        self.size = len(self._outputs)
        self._folds = {char: char for char in self._letters}
        if not terms.match_case:
            self._folds |= {
                c: f for c, f in _list_case_folds().items() if self._letters.keys() & set(f)
            }

    @property
    def chars(self) -> list[str]:
        """The characters that can be part of a phrase. Any other leads to state 0."""
        return list(self._folds)

    def compute_steps(self, char: str) -> Ints:
        """Returns int32 [states]: the step that each state takes on `char`."""
        states, found = np.arange(self.size), np.zeros(self.size, np.int32)
        for letter in self._folds.get(char, char):
            states = self._targets[states, self._letters.get(letter, -1)]
            found |= self._outputs[states]
        return (states << MAX_REQUIRED | found).astype(np.int32)


def _normalize_both_ways(word: str) -> tuple[str, str]:
    return normalize("NFC", word), normalize("NFD", word)


@cache
def _list_case_folds() -> dict[str, str]:
    return {
        c: c.casefold() for c in map(chr, range(_LAST_CASED_CODE_POINT + 1)) if c.casefold() != c
    }


def _build_search_table(
    patterns: list[tuple[str, int]], letters: dict[str, int]
) -> tuple[Ints, Ints]:
    """Returns the transitions, int32 [states, letters + 1], and the outputs, int32 [states].

    The last column is for all other characters. An output is a set of `found` bits, or REFUSE.
    """
    max_states = min(_MAX_STATES, _MAX_TABLE_CELLS // max(len(letters), 1))
    children: list[dict[int, int]] = [{}]
    outputs = [0]
    for text, output in patterns:
        state = 0
        for column in map(letters.__getitem__, text):
            state = children[state].setdefault(column, len(children))
            if state == len(children):
                children.append({})
                outputs.append(0)
        outputs[state] |= output
        if len(children) - 1 > max_states:
            raise TermsError(
                f"the phrases are too long together (over {max_states:,} characters); give fewer",
                "ban" if output == REFUSE else "require",
            )
    targets = np.zeros((len(children), len(letters) + 1), np.int32)
    pending = [(0, 0)]  # a state and its failure link
    for state, fallback in pending:
        outputs[state] |= outputs[fallback]
        targets[state] = targets[fallback]
        for column, child in children[state].items():
            pending.append((child, int(targets[state, column])))
            targets[state, column] = child
    return targets, np.array(outputs, np.int32)
