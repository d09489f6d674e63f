"""Compiles a regex with lookarounds at any depth to an exact automaton.

The tree first becomes a Thompson NFA in which each assertion guards an edge. A subset construction
then runs over *threads*: an NFA node, plus the *obligations* that the thread took on to get there.

A thread passes a lookahead at once. Its obligation is the lookahead's own set of threads, which
reads the following text until it matches or dies. Each lookbehind has a set of threads that runs
from the start of the text. A thread that passes it takes those that have just matched as its
obligation.
"""

from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

from edge_automata import ir
from edge_automata.frontends.regex.syntax import (
    ANY_TEXT,
    Alternation,
    CharClass,
    Concat,
    Lookaround,
    Node,
    Quantified,
)
from edge_automata.fsm.compile_budget import CompileBudget
from edge_automata.limits import LIMITS
from edge_automata.ranges import SCALARS, Ranges, intersect, merge

_MATCHED = 0
"""The NFA node where every match ends. It loops on any character."""

_NODE_COST = 12

_Obligation = tuple[int, bool]
"""The id of a set of threads, and whether the set must match (True) or must fail (False)."""
_Thread = tuple[int, frozenset[_Obligation]]
"""An NFA node, and the obligations that are still undecided."""
_LookbehindMatches = tuple[int, ...]
"""For each lookbehind, the id of the set of its threads that have just matched."""

_UNCONDITIONAL: frozenset[_Obligation] = frozenset()
_DEAD, _ACCEPTED = 0, 1
_THREAD_COST = 5


def make_assertion_budget() -> CompileBudget:
    """Returns the work limit for resolving the assertions of one pattern."""
    return CompileBudget(
        "column 1",
        f"the pattern's assertions take over {LIMITS.compile_steps:,} steps to resolve; "
        "lower its repeat counts, or move its lookaheads to the start",
    )


@dataclass(frozen=True)
class _Assertion:
    behind: bool
    negated: bool
    key: int
    """The start node of a lookahead, or a lookbehind's index in `_AssertionNfa.lookbehinds`."""


class _AssertionNfa:
    """A Thompson NFA. Each node reads a character, checks an assertion or has epsilon edges.

    `classes` divides the code points into the fewest classes that the pattern can tell apart.
    """

    def __init__(self, tree: Node, budget: CompileBudget) -> None:
        self.epsilons: list[list[int]] = [[]]
        self.assertions: dict[int, tuple[_Assertion, int]] = {}
        self.lookbehinds: list[int] = []
        """The start node of each lookbehind. A nested one comes before the one around it."""
        self._budget = budget
        self._looks: dict[Lookaround, _Assertion] = {}
        self._readers: dict[CharClass, list[tuple[int, int]]] = defaultdict(list)
        self.start = self._build(tree, _MATCHED)

        self.classes, bits = partition_alphabet({chars.ranges for chars in self._readers}, budget)
        self.reads = {_MATCHED: (-1, _MATCHED)}
        """For each node that reads: the bitmask of the classes it accepts, and the next node."""
        for chars, moves in self._readers.items():
            classes = bits[chars.ranges]
            self.reads.update((node, (classes, target)) for node, target in moves)

    def _add_node(self, *epsilons: int) -> int:
        self.epsilons.append(list(epsilons))
        return len(self.epsilons) - 1

    def _build(self, tree: Node, target: int) -> int:
        """Adds nodes for `tree`, and returns the one from which a match leads to `target`."""
        self._budget.spend(_NODE_COST)
        match tree:
            case CharClass():
                node = self._add_node()
                self._readers[tree].append((node, target))
            case Concat(items):
                node = target
                for item in reversed(items):
                    node = self._build(item, node)
            case Alternation(items):
                node = self._add_node(*map(self._build, items, [target] * len(items)))
            case Quantified(item, least, most):
                if most is None:
                    node = self._add_node(target)
                    again = self._build(item, node)
                    self.epsilons[node].append(again)
                    node, least = (again, least - 1) if least else (node, 0)
                else:
                    node = target
                    for _ in range(most - least):
                        node = self._add_node(target, self._build(item, node))
                for _ in range(least):
                    node = self._build(item, node)
            case Lookaround(item, behind, negated):
                if tree not in self._looks:
                    key = self._build(item, _MATCHED)
                    if behind:
                        self.lookbehinds.append(self._build(ANY_TEXT, key))
                        key = len(self.lookbehinds) - 1
                    self._looks[tree] = _Assertion(behind, negated, key)
                node = self._add_node()
                self.assertions[node] = (self._looks[tree], target)
        return node


def partition_alphabet(
    sets: set[Ranges], budget: CompileBudget
) -> tuple[list[Ranges], dict[Ranges, int]]:
    """Returns the fewest disjoint classes that make up `sets`, and each set's bitmask of them."""
    ordered = sorted(sets)
    flips: dict[int, set[int]] = {0: set(), SCALARS[-1][1] + 1: set()}
    for index, ranges in enumerate(ordered):
        for low, high in ranges:
            flips.setdefault(low, set()).add(index)
            flips.setdefault(high + 1, set()).add(index)

    spans: dict[frozenset[int], list[tuple[int, int]]] = defaultdict(list)
    inside: frozenset[int] = frozenset()
    for low, past in pairwise(sorted(flips)):
        inside ^= flips[low]
        budget.spend(1 + len(inside))
        for span in intersect(((low, past - 1),), SCALARS):
            spans[inside].append(span)

    bits = [0] * len(ordered)
    for char_class, members in enumerate(spans):
        for index in members:
            bits[index] |= 1 << char_class
    return [merge(char_class) for char_class in spans.values()], dict(
        zip(ordered, bits, strict=True)
    )


@dataclass(frozen=True)
class _SubsetState:
    threads: int
    lookbehinds: tuple[int, ...]
    """For each lookbehind, the id of the set of its threads that have not matched yet."""


def lower_lookarounds(node: Node, budget: CompileBudget) -> ir.Expr:
    """Returns a graph of the texts that start with a match of `node`."""
    nfa = _AssertionNfa(node, budget)
    sets = _ThreadSets(nfa, budget)
    states = [sets.make_start_state()]
    numbers = {states[0]: 0}
    edges: list[tuple[int, ir.Expr, int]] = []
    labels: dict[tuple[int, ...], ir.Chars] = {}
    for source, state in enumerate(states):
        classes_to: dict[_SubsetState, list[int]] = defaultdict(list)
        for char_class in range(len(nfa.classes)):
            classes_to[sets.advance(state, char_class)].append(char_class)
        for target, classes in classes_to.items():
            if target.threads == _DEAD:
                continue
            if target not in numbers:
                numbers[target] = len(states)
                states.append(target)
            key = tuple(classes)
            if key not in labels:
                labels[key] = ir.Chars(
                    _merge_classes([nfa.classes[char_class] for char_class in key], budget)
                )
            edges.append((source, labels[key], numbers[target]))
    finals = [number for number, state in enumerate(states) if sets.accepts_at_end(state.threads)]
    return ir.Graph(tuple(edges), tuple(finals))


def _merge_classes(classes: list[Ranges], budget: CompileBudget) -> Ranges:
    budget.spend(sum(map(len, classes)) // 4)
    return merge(span for char_class in classes for span in char_class)


class _ThreadSets:
    """Gives each set of threads an id, so that sets nested in obligations compare quickly."""

    def __init__(self, nfa: _AssertionNfa, budget: CompileBudget) -> None:
        self._nfa = nfa
        self._budget = budget
        self._sets: list[frozenset[_Thread]] = [
            frozenset(),
            frozenset([(_MATCHED, _UNCONDITIONAL)]),
        ]
        self._numbers = {threads: number for number, threads in enumerate(self._sets)}
        self._accepts = [False, True]
        self._steps: dict[tuple[int, int, _LookbehindMatches], int] = {}
        self._lookbehind_steps: dict[tuple[int, int, _LookbehindMatches], tuple[int, int]] = {}
        self._starts: dict[tuple[int, _LookbehindMatches], int] = {}

    def accepts_at_end(self, number: int) -> bool:
        """Returns whether the set matches if the text ends here."""
        return self._accepts[number]

    def make_start_state(self) -> _SubsetState:
        lookbehinds: list[int] = []
        behind: _LookbehindMatches = ()
        for start in self._nfa.lookbehinds:
            running, matched = self._split(self._close([(start, _UNCONDITIONAL)], behind))
            lookbehinds.append(running)
            behind += (matched,)
        return _SubsetState(self._start_threads(self._nfa.start, behind), tuple(lookbehinds))

    def advance(self, state: _SubsetState, char_class: int) -> _SubsetState:
        self._budget.spend(_THREAD_COST * (1 + len(state.lookbehinds)))
        lookbehinds: list[int] = []
        behind: _LookbehindMatches = ()
        for number in state.lookbehinds:
            key = (number, char_class, behind)
            if key not in self._lookbehind_steps:
                self._lookbehind_steps[key] = self._split(self._read(number, char_class, behind))
            running, matched = self._lookbehind_steps[key]
            lookbehinds.append(running)
            behind += (matched,)
        threads = self._step(state.threads, char_class, behind)
        return _SubsetState(threads, () if threads in (_DEAD, _ACCEPTED) else tuple(lookbehinds))

    def _start_threads(self, node: int, behind: _LookbehindMatches) -> int:
        if (node, behind) not in self._starts:
            self._starts[node, behind] = self._intern(self._close([(node, _UNCONDITIONAL)], behind))
        return self._starts[node, behind]

    def _step(self, number: int, char_class: int, behind: _LookbehindMatches) -> int:
        key = (number, char_class, behind)
        if key not in self._steps:
            self._steps[key] = self._intern(self._read(number, char_class, behind))
        return self._steps[key]

    def _read(self, number: int, char_class: int, behind: _LookbehindMatches) -> set[_Thread]:
        """Advances a set of threads by one character. `behind` holds after that character."""
        self._budget.spend(_THREAD_COST + len(self._sets[number]))
        moved = []
        for node, obligations in self._sets[number]:
            classes, target = self._nfa.reads[node]
            if classes >> char_class & 1:
                self._budget.spend(_THREAD_COST * len(obligations))
                left = _drop_decided(
                    [
                        (self._step(condition, char_class, behind), must)
                        for condition, must in obligations
                    ]
                )
                if left is not None:
                    moved.append((target, left))
        return self._close(moved, behind)

    def _close(self, threads: list[_Thread], behind: _LookbehindMatches) -> set[_Thread]:
        """Returns the epsilon closure of `threads`, keeping those that are about to read."""
        seen: set[_Thread] = set()
        while threads:
            node, obligations = thread = threads.pop()
            self._budget.spend(_THREAD_COST + len(obligations))
            if thread in seen:
                continue
            seen.add(thread)
            if node in self._nfa.assertions:
                assertion, target = self._nfa.assertions[node]
                left = _drop_decided([*obligations, self._make_obligation(assertion, behind)])
                if left is not None:
                    threads.append((target, left))
            else:
                threads.extend((target, obligations) for target in self._nfa.epsilons[node])
        return {thread for thread in seen if thread[0] in self._nfa.reads}

    def _make_obligation(self, assertion: _Assertion, behind: _LookbehindMatches) -> _Obligation:
        if assertion.behind:
            return behind[assertion.key], not assertion.negated
        return self._start_threads(assertion.key, behind), not assertion.negated

    def _split(self, threads: set[_Thread]) -> tuple[int, int]:
        """Returns the ids of the threads that are still running, and of those that matched."""
        matched = {thread for thread in threads if thread[0] == _MATCHED}
        return self._intern(threads - matched), self._intern(matched)

    def _intern(self, threads: set[_Thread]) -> int:
        if (_MATCHED, _UNCONDITIONAL) in threads:
            return _ACCEPTED
        # A thread without obligations makes the other threads at its node redundant.
        key = frozenset(
            (node, obligations)
            for node, obligations in threads
            if not obligations or (node, _UNCONDITIONAL) not in threads
        )
        if key not in self._numbers:
            self._numbers[key] = len(self._sets)
            self._sets.append(key)
            self._accepts.append(
                any(
                    node == _MATCHED
                    and all(self._accepts[condition] == must for condition, must in obligations)
                    for node, obligations in key
                )
            )
        return self._numbers[key]


def _drop_decided(obligations: list[_Obligation]) -> frozenset[_Obligation] | None:
    """Returns the obligations that are still undecided, or None if one of them has failed."""
    if (_DEAD, True) in obligations or (_ACCEPTED, False) in obligations:
        return None
    return frozenset(
        obligation for obligation in obligations if obligation[0] not in (_DEAD, _ACCEPTED)
    )
