"""Rewrites rules so that terminals end where a lexer would end them. Our matcher has no lexer.

Read as a plain grammar, `WORD WORD` matches "ab", and a comment may end in the middle of its line.
A lexer takes the longest match. So each match of a terminal *forbids* the characters that would
make it a longer match, and the next terminal must not start with one.

The rules are intersected with that condition (Bar-Hillel's construction): a rule is copied for each
forbidden set that it can start and end with. A set keeps only the characters that can come next at
all, so nearly all sets are empty, and most rules have one copy. Sets are bitmasks over `classes`.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TypeVar

from edge_automata import ir
from edge_automata.errors import GrammarError
from edge_automata.frontends.lark.lowering import LarkRules
from edge_automata.frontends.regex.lookaround import partition_alphabet
from edge_automata.fsm.compile_budget import CompileBudget
from edge_automata.fsm.conversion import build_minimal_dfa, dfa_to_graph
from edge_automata.fsm.dfa import Dfa
from edge_automata.ranges import Ranges, complement, from_chars, intersect, merge

_MAX_BLANKS = 20
"""The longest run of ignored white space, which stops a model that keeps writing it."""
_TOO_MANY_BLANKS = ir.seq(
    ir.ANY_TEXT, *[ir.Chars(from_chars(" \t\n\f\r"))] * (_MAX_BLANKS + 1), ir.ANY_TEXT
)
_EDGE_STEPS = 10

_T = TypeVar("_T")
_Link = tuple[int, int]
_State = tuple[int, int]
"""A node, and the forbidden set there."""


def enforce_longest_match(rules: LarkRules) -> ir.Rule:
    """Returns the root of the rewritten rules."""
    return _Product(rules).build()


class _RuleNetwork:
    """One NFA for each rule. An edge's label is a literal, which may be empty, or a call."""

    def __init__(self, rules: LarkRules) -> None:
        self.edges: list[list[tuple[ir.Text | ir.Call, int]]] = []
        self.ends: dict[ir.Rule, _Link] = {}
        """The start node and the final node of each rule."""
        self.terminals: dict[ir.Rule, Dfa] = {}
        self._rules = rules
        self._pending: list[ir.Rule] = []
        self._add_rule(rules.root)
        for rule in self._pending:
            self._budget = CompileBudget(rule.place)
            self._add_paths(rule.body, *self.ends[rule])

    def _add_rule(self, rule: ir.Rule) -> None:
        if rule in self._rules.terminals:
            if rule not in self.terminals:
                self.terminals[rule] = build_minimal_dfa(rule.body, rule.place)
        elif rule not in self.ends and rule not in self._rules.opaque:
            self.ends[rule] = (self._add_node(), self._add_node())
            self._pending.append(rule)

    def _add_node(self) -> int:
        self.edges.append([])
        return len(self.edges) - 1

    def _add_paths(self, expr: ir.Expr, source: int, target: int) -> None:
        self._budget.spend(_EDGE_STEPS)
        match expr:
            case ir.Text() | ir.Call():
                self.edges[source].append((expr, target))
                if isinstance(expr, ir.Call):
                    self._add_rule(expr.rule)
            case ir.Alt(items):
                for item in items:
                    self._add_paths(item, source, target)
            case ir.Seq(items):
                for item in items[:-1]:
                    self._add_paths(item, source, source := self._add_node())
                self._add_paths(items[-1], source, target)
            case ir.Repeat(item, least, most):
                for done in range(max(least - 1, 0) if most is None else most):
                    if done >= least:
                        self._add_paths(ir.EMPTY, source, target)
                    self._add_paths(item, source, source := self._add_node())
                if most is None:
                    loop = ir.Graph(((0, item, 1), (1, ir.EMPTY, 0)), (1,) if least else (0,))
                self._add_paths(loop if most is None else ir.EMPTY, source, target)
            case ir.Graph(edges, finals):
                nodes: dict[int, int] = defaultdict(self._add_node)
                self._add_paths(ir.EMPTY, source, nodes[0])
                for before, label, after in edges:
                    self._add_paths(label, nodes[before], nodes[after])
                for final in finals:
                    self._add_paths(ir.EMPTY, nodes[final], target)

    def list_links(self) -> tuple[list[_Link], list[_Link], list[_Link]]:
        """Returns the steps that read no text: within a rule, into a rule, and back out of one."""
        nullable = self._find_nullable()
        skips, calls, returns = [], [], []
        for node, edges in enumerate(self.edges):
            for label, target in edges:
                if label == ir.EMPTY or (isinstance(label, ir.Call) and label.rule in nullable):
                    skips.append((node, target))
                if isinstance(label, ir.Call) and label.rule in self.ends:
                    start, final = self.ends[label.rule]
                    calls.append((node, start))
                    returns.append((final, target))
        return skips, calls, returns

    def _find_nullable(self) -> set[ir.Rule]:
        nullable = {rule for rule, dfa in self.terminals.items() if dfa.finals[0]}
        rule_ending_at = {final: rule for rule, (_, final) in self.ends.items()}
        waiting: dict[ir.Rule, list[int]] = defaultdict(list)
        pending, seen = [start for start, _ in self.ends.values()], set()
        while pending:
            if (node := pending.pop()) in seen:
                continue
            seen.add(node)
            if rule := rule_ending_at.get(node):
                nullable.add(rule)
                pending += waiting[rule]
            for label, target in self.edges[node]:
                if isinstance(label, ir.Call):
                    (pending if label.rule in nullable else waiting[label.rule]).append(target)
                elif not label.text:
                    pending.append(target)
        return nullable


def _spread(masks: list[int], links: Iterable[_Link], *, backwards: bool = False) -> list[int]:
    """Returns for each node the union of the masks of all nodes that lead to it, itself too."""
    successors = defaultdict(list)
    for source, target in links:
        successors[target if backwards else source].append(source if backwards else target)
    masks = masks.copy()
    pending = [node for node, mask in enumerate(masks) if mask]
    for node in pending:
        for other in successors[node]:
            if masks[node] & ~masks[other]:
                masks[other] |= masks[node]
                pending.append(other)
    return masks


def _list_extensions(dfa: Dfa) -> dict[int, Ranges]:
    """Returns for each final state the characters after which the text is a match again."""
    return {
        state: merge((low, high) for low, high, target, _ in edges if dfa.finals[target])
        for state, edges in enumerate(dfa.edges)
        if dfa.finals[state]
    }


@dataclass(eq=False)
class _Entry:
    """What a rule can do when it starts with one forbidden set."""

    rule: ir.Rule
    states: dict[_State, int] = field(default_factory=dict)
    """The number of each state that was reached."""
    edges: list[tuple[int, ir.Expr, int]] = field(default_factory=list)
    calls: dict[tuple[int, "_Entry", int], set[int]] = field(default_factory=dict)
    """For an edge that calls a rule, the final states of that rule which take the edge."""
    exits: list[_State] = field(default_factory=list)
    callers: list[tuple["_Entry", int, int]] = field(default_factory=list)
    """Each caller, with the number of its state before the call, and its node after it."""


class _Product:
    def __init__(self, rules: LarkRules) -> None:
        self._rules = rules
        self._network = network = _RuleNetwork(rules)
        self._budget = CompileBudget(rules.root.place)
        extensions = (_list_extensions(dfa).values() for dfa in network.terminals.values())
        self._classes, _ = partition_alphabet(set().union(*extensions), self._budget)
        self._to_mask = cache(self._compute_mask)
        self._list_variants = cache(self._compute_variants)

        links = network.list_links()
        self._ahead = self._look_ahead(self._iter_first_characters(), *links)[1]
        self._rivals = self._find_rivals(*links)
        self._entries: dict[_State, _Entry] = {}
        self._pending: list[tuple[_Entry, _State]] = []
        self._last_greedy: ir.Rule | None = None

    def _compute_mask(self, ranges: Ranges) -> int:
        self._budget.spend(len(self._classes))
        return sum(1 << at for at, each in enumerate(self._classes) if intersect(each, ranges))

    def _iter_first_characters(self) -> Iterator[tuple[int, int]]:
        first = {
            rule: self._to_mask(merge((low, high) for low, high, _, _ in dfa.edges[0]))
            for rule, dfa in self._network.terminals.items()
        }
        for node, edges in enumerate(self._network.edges):
            for label, _ in edges:
                if isinstance(label, ir.Text):
                    yield node, self._to_mask(from_chars(label.text[:1]))
                else:
                    yield node, first.get(label.rule, 0)

    def _look_ahead(
        self,
        marks: Iterable[tuple[int, int]],
        skips: list[_Link],
        calls: list[_Link],
        returns: list[_Link],
    ) -> tuple[list[int], list[int]]:
        """Returns for each node the marks that can come next within its rule, and at all."""
        masks = [0] * len(self._network.edges)
        for node, mask in marks:
            masks[node] |= mask
        within = _spread(masks, skips + calls, backwards=True)
        return within, _spread(within, skips + returns, backwards=True)

    def _find_rivals(
        self, skips: list[_Link], calls: list[_Link], returns: list[_Link]
    ) -> list[int]:
        """Returns for each node the lazy terminals that can start together with its terminals.

        A lexer stops as soon as a lazy terminal matches, so no other may run past that point.
        """
        bits = {rule: 1 << at for at, rule in enumerate(self._rules.lazy)}
        marks = (
            (node, bits.get(label.rule, 0))
            for node, edges in enumerate(self._network.edges)
            for label, _ in edges
            if isinstance(label, ir.Call)
        )
        within, ahead = self._look_ahead(marks, skips, calls, returns)
        passed = _spread(within, skips + returns)
        return _spread([a | b for a, b in zip(ahead, passed, strict=True)], skips + calls)

    def build(self) -> ir.Rule:
        root = self._enter(self._rules.root, 0)
        for entry, state in self._pending:
            self._visit(entry, state)
        if not root.exits and self._last_greedy:
            raise GrammarError(
                "the grammar matches nothing. Unless a rule must contain itself, the cause is that "
                "a terminal takes its longest match, and this one swallows what must follow it; "
                "leave that character out of it, or end it with name[suffix=...]",
                self._last_greedy.place,
            )
        return self._copy_rules(root)

    def _enter(self, rule: ir.Rule, forbidden: int) -> _Entry:
        start = self._network.ends[rule][0]
        state = (start, forbidden & self._ahead[start])
        if state not in self._entries:
            self._entries[state] = _Entry(rule)
            self._reach(self._entries[state], *state)
        return self._entries[state]

    def _reach(self, entry: _Entry, node: int, forbidden: int) -> int:
        """Returns the number of a state, and queues the state if it is new."""
        self._budget.spend(_EDGE_STEPS)
        state = (node, forbidden & self._ahead[node])
        if state not in entry.states:
            entry.states[state] = len(entry.states)
            self._pending.append((entry, state))
        return entry.states[state]

    def _visit(self, entry: _Entry, state: _State) -> None:
        network, (node, forbidden), source = self._network, state, entry.states[state]
        if node == network.ends[entry.rule][1]:
            entry.exits.append(state)
            for caller in entry.callers:
                self._return(*caller, entry, state)
        for label, target in network.edges[node]:
            if isinstance(label, ir.Call) and label.rule in network.ends:
                callee = self._enter(label.rule, forbidden)
                callee.callers.append((entry, source, target))
                for final in callee.exits:
                    self._return(entry, source, target, callee, final)
                continue
            for variant, after in self._read(label, state, target, entry.rule is self._rules.gap):
                entry.edges.append((source, variant, self._reach(entry, target, after)))

    def _return(self, entry: _Entry, source: int, node: int, callee: _Entry, final: _State) -> None:
        edge = (source, callee, self._reach(entry, node, final[1]))
        entry.calls.setdefault(edge, set()).add(callee.states[final])

    def _read(
        self, label: ir.Text | ir.Call, state: _State, target: int, in_gap: bool
    ) -> Iterator[tuple[ir.Expr, int]]:
        """Yields the parts of a terminal that may come in `state`, and what each then forbids."""
        node, forbidden = state
        if label == ir.EMPTY:
            yield label, forbidden
        elif isinstance(label, ir.Text):
            if not forbidden & self._to_mask(from_chars(label.text[0])):
                yield label, 0
        elif label.rule in self._rules.opaque:
            yield label, 0
        else:
            if forbidden and self._network.terminals[label.rule].finals[0]:
                yield ir.EMPTY, forbidden
            rivals = 0 if in_gap else self._rivals[node]
            variants = self._list_variants(label.rule, forbidden, rivals, self._ahead[target])
            for after, variant in variants.items():
                if after and not in_gap:
                    self._last_greedy = label.rule
                yield variant.body if in_gap else ir.Call(variant), after

    def _compute_variants(
        self, terminal: ir.Rule, forbidden: int, rivals: int, ahead: int
    ) -> dict[int, ir.Rule]:
        """Splits the matches that start with no forbidden character by the set that they forbid."""
        conditions: list[ir.Expr] = []
        dfa = self._network.terminals[terminal]
        banned = merge(span for each in _select(self._classes, forbidden) for span in each)
        first = merge((low, high) for low, high, _, _ in dfa.edges[0])
        if intersect(banned, first) or (banned and dfa.finals[0]):
            conditions.append(ir.seq(ir.Chars(complement(banned)), ir.ANY_TEXT))
        for rival in _select(self._rules.lazy, rivals):
            if rival is not terminal:
                beyond = ir.Repeat(ir.ANY_CHAR, int(terminal in self._rules.lazy))
                conditions.append(ir.Complement(ir.seq(rival.body, beyond)))
        body = ir.Intersect((terminal.body, *conditions)) if conditions else terminal.body
        dfa = build_minimal_dfa(body, terminal.place)
        self._budget.spend(dfa.size)
        finals = defaultdict(list)
        for state, extensions in _list_extensions(dfa).items():
            finals[self._to_mask(extensions) & ahead].append(state)
        if len(finals) == 1:
            return dict.fromkeys(finals, ir.Rule(body, terminal.place) if conditions else terminal)
        graph = dfa_to_graph(dfa, ir.Chars, ticks=False)
        return {
            after: ir.Rule(replace(graph, finals=tuple(states)), terminal.place)
            for after, states in finals.items()
        }

    def _copy_rules(self, root: _Entry) -> ir.Rule:
        """Builds a rule for each entry and each set of its final states that a call needs."""
        copies: dict[tuple[_Entry, tuple[int, ...]], ir.Rule] = {}
        pending = []

        def copy(entry: _Entry, finals: Iterable[int]) -> ir.Rule:
            key = (entry, tuple(sorted(finals)))
            if key not in copies:
                copies[key] = ir.Rule(place=entry.rule.place)
                pending.append(key)
            return copies[key]

        copied_root = copy(root, map(root.states.__getitem__, root.exits))
        for entry, finals in pending:
            self._budget.spend(len(entry.edges) + len(entry.calls))
            calls = [
                (source, ir.Call(copy(callee, exits)), target)
                for (source, callee, target), exits in entry.calls.items()
            ]
            rule = copies[entry, finals]
            rule.body = ir.Graph((*entry.edges, *calls), finals)
            if entry.rule is self._rules.gap:
                rule.body = ir.Intersect((rule.body, ir.Complement(_TOO_MANY_BLANKS)))
        return copied_root


def _select(items: list[_T], mask: int) -> list[_T]:
    return [item for at, item in enumerate(items) if mask >> at & 1]
