"""A tree with assertions anywhere, nested or repeated, to the exact graph of its texts.

This is the subset construction, on *threads* that carry debts. A thread that passes a lookahead
goes on at once, and owes its outcome: the debt is the lookahead's own set of threads, which reads
the text that follows until it has matched or died. Each lookbehind has a set of threads that runs
from the start of the text, and a thread that passes it owes those that have just matched.
"""

from collections import defaultdict
from dataclasses import dataclass

from edge_automata import ir
from edge_automata.automaton.work import Work
from edge_automata.ranges import Ranges, merge
from edge_automata.regex.nfa import MATCHED, Assertion, Nfa
from edge_automata.regex.syntax import Node

Debt = tuple[int, bool]
"""The number of a set of threads, and whether it must match (or else must not)."""
Thread = tuple[int, frozenset[Debt]]
"""A node of the NFA, and what is owed."""
Behind = tuple[int, ...]
"""For each lookbehind, the number of the set of its threads that have just matched."""

_FREE: frozenset[Debt] = frozenset()
_DEAD, _WON = 0, 1
_THREAD_COST = 5


@dataclass(frozen=True)
class _State:
    threads: int
    lookbehinds: tuple[int, ...]
    """For each lookbehind, its threads that have yet to match."""


def to_graph(node: Node, budget: Work) -> ir.Expr:
    """The texts that begin with a match of `node`."""
    nfa = Nfa(node, budget)
    sets = _ThreadSets(nfa, budget)
    states = [sets.first_state()]
    numbers = {states[0]: 0}
    edges: list[tuple[int, ir.Expr, int]] = []
    labels: dict[tuple[int, ...], ir.Chars] = {}
    for source, state in enumerate(states):
        letters_to: dict[_State, list[int]] = defaultdict(list)
        for letter in range(len(nfa.letters)):
            letters_to[sets.next_state(state, letter)].append(letter)
        for target, letters in letters_to.items():
            if target.threads == _DEAD:
                continue
            if target not in numbers:
                numbers[target] = len(states)
                states.append(target)
            key = tuple(letters)
            if key not in labels:
                labels[key] = ir.Chars(_union([nfa.letters[letter] for letter in key], budget))
            edges.append((source, labels[key], numbers[target]))
    finals = [number for number, state in enumerate(states) if sets.wins_at_end(state.threads)]
    return ir.Graph(tuple(edges), tuple(finals))


def _union(letters: list[Ranges], budget: Work) -> Ranges:
    budget.spend(sum(map(len, letters)) // 4)
    return merge(span for letter in letters for span in letter)


class _ThreadSets:
    """Sets of threads, known by number so that those nested in debts compare at once."""

    def __init__(self, nfa: Nfa, budget: Work) -> None:
        self._nfa = nfa
        self._budget = budget
        self._sets: list[frozenset[Thread]] = [frozenset(), frozenset([(MATCHED, _FREE)])]
        self._numbers = {threads: number for number, threads in enumerate(self._sets)}
        self._wins = [False, True]
        self._steps: dict[tuple[int, int, Behind], int] = {}
        self._lookbehind_steps: dict[tuple[int, int, Behind], tuple[int, int]] = {}
        self._starts: dict[tuple[int, Behind], int] = {}

    def wins_at_end(self, number: int) -> bool:
        """Whether the set has matched, if the text ends here."""
        return self._wins[number]

    def first_state(self) -> _State:
        lookbehinds: list[int] = []
        behind: Behind = ()
        for start in self._nfa.lookbehinds:
            running, matched = self._split(self._close([(start, _FREE)], behind))
            lookbehinds.append(running)
            behind += (matched,)
        return _State(self._start(self._nfa.start, behind), tuple(lookbehinds))

    def next_state(self, state: _State, letter: int) -> _State:
        self._budget.spend(_THREAD_COST * (1 + len(state.lookbehinds)))
        lookbehinds: list[int] = []
        behind: Behind = ()
        for number in state.lookbehinds:
            key = (number, letter, behind)
            if key not in self._lookbehind_steps:
                self._lookbehind_steps[key] = self._split(self._read(number, letter, behind))
            running, matched = self._lookbehind_steps[key]
            lookbehinds.append(running)
            behind += (matched,)
        threads = self._step(state.threads, letter, behind)
        return _State(threads, () if threads in (_DEAD, _WON) else tuple(lookbehinds))

    def _start(self, node: int, behind: Behind) -> int:
        if (node, behind) not in self._starts:
            self._starts[node, behind] = self._number(self._close([(node, _FREE)], behind))
        return self._starts[node, behind]

    def _step(self, number: int, letter: int, behind: Behind) -> int:
        key = (number, letter, behind)
        if key not in self._steps:
            self._steps[key] = self._number(self._read(number, letter, behind))
        return self._steps[key]

    def _read(self, number: int, letter: int, behind: Behind) -> set[Thread]:
        """The threads of a set after one more letter. `behind` is as it stands after it."""
        self._budget.spend(_THREAD_COST + len(self._sets[number]))
        moved = []
        for node, debts in self._sets[number]:
            letters, target = self._nfa.reads[node]
            if letters >> letter & 1:
                self._budget.spend(_THREAD_COST * len(debts))
                left = _settle([(self._step(owed, letter, behind), must) for owed, must in debts])
                if left is not None:
                    moved.append((target, left))
        return self._close(moved, behind)

    def _close(self, threads: list[Thread], behind: Behind) -> set[Thread]:
        """The threads that are about to read, of all that these become without reading."""
        seen: set[Thread] = set()
        while threads:
            node, debts = thread = threads.pop()
            self._budget.spend(_THREAD_COST + len(debts))
            if thread in seen:
                continue
            seen.add(thread)
            if node in self._nfa.assertions:
                assertion, target = self._nfa.assertions[node]
                left = _settle([*debts, self._debt(assertion, behind)])
                if left is not None:
                    threads.append((target, left))
            else:
                threads.extend((target, debts) for target in self._nfa.skips[node])
        return {thread for thread in seen if thread[0] in self._nfa.reads}

    def _debt(self, assertion: Assertion, behind: Behind) -> Debt:
        if assertion.behind:
            return behind[assertion.key], not assertion.negated
        return self._start(assertion.key, behind), not assertion.negated

    def _split(self, threads: set[Thread]) -> tuple[int, int]:
        matched = {thread for thread in threads if thread[0] == MATCHED}
        return self._number(threads - matched), self._number(matched)

    def _number(self, threads: set[Thread]) -> int:
        if (MATCHED, _FREE) in threads:
            return _WON
        # A thread that owes nothing makes those in debt at the same node redundant.
        key = frozenset(
            (node, debts) for node, debts in threads if not debts or (node, _FREE) not in threads
        )
        if key not in self._numbers:
            self._numbers[key] = len(self._sets)
            self._sets.append(key)
            self._wins.append(
                any(
                    node == MATCHED and all(self._wins[owed] == must for owed, must in debts)
                    for node, debts in key
                )
            )
        return self._numbers[key]


def _settle(debts: list[Debt]) -> frozenset[Debt] | None:
    """The debts whose outcome is still open, or None if one has come out wrong."""
    if (_DEAD, True) in debts or (_WON, False) in debts:
        return None
    return frozenset(debt for debt in debts if debt[0] not in (_DEAD, _WON))
