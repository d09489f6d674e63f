"""Formulas to their normal form, one level of a value at a time.

Negation is pushed down to the leaves, whose cases know their complement. That multiplies cases, so
it is skipped wherever the two sides provably share no value. Such proofs use a second, *loose*
expansion, which may give too many values but never looks inside one, and so always ends.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from edge_automata import ir
from edge_automata.automaton.dfa import minimal_dfa
from edge_automata.errors import GrammarError
from edge_automata.limits import LIMITS
from edge_automata.schema import nodes
from edge_automata.schema.cases import EVERYTHING, Case, intersect, union
from edge_automata.schema.containers import Arrays, Objects
from edge_automata.schema.nodes import FALSE, Node, Term, negate, term
from edge_automata.schema.scalars import Numbers, Strings
from edge_automata.schema.unevaluated import expand

Cases = tuple[Case, ...]

_PROOF_DEPTH = 12
_LOOSE_CASES = 64


class Expansion:
    """The loose expansion: `oneOf` reads as `anyOf`, and what gives many cases is passed over."""

    def __init__(self) -> None:
        self._terms: dict[Term, Cases] = {}
        self._narrowed: dict[tuple[Case, Node, bool], Cases] = {}
        self._steps = 0

    def cases(self, value: Term) -> Cases:
        if value not in self._terms:
            if value and isinstance(value[0], nodes.Leaf):
                start, rest = tuple(map(self._reading, value[0].cases.values())), value[1:]
            else:
                start, rest = tuple(EVERYTHING.values()), value
            self._terms[value] = self.narrow_all(start, rest)
        return self._terms[value]

    def narrow_all(self, cases: Cases, value: Iterable[Node], place: str = "") -> Cases:
        for node in value:
            narrowed: list[Case] = []
            for case in cases:
                narrowed += self.narrow(case, node)
                if len(narrowed) > LIMITS.schema_cases:
                    break
            cases = self._bounded(cases, narrowed, node.place or place)
        return cases

    def narrow(self, case: Case, node: Node, holds: bool = True) -> Cases:
        """The values of `case` for which `node` holds, or for which it does not."""
        if isinstance(node, nodes.Not):
            return self.narrow(case, node.item, not holds)
        if isinstance(node, nodes.Leaf) and holds:
            other = node.cases.get(case.kind)
            both = other and self._intersect(case, self._reading(other))
            return (both,) if both else ()
        key = (case, node, holds)
        found = self._narrowed.get(key)
        if found is None:
            found = self._holding(case, node) if holds else self._failing(case, node)
            self._narrowed[key] = found
        return found

    def _holding(self, case: Case, node: Node) -> Cases:
        if isinstance(node, nodes.AnyOf):
            return self._either(case, [(item,) for item in node.items], node.place)
        if isinstance(node, nodes.OneOf):
            return self._exactly_one(case, node)
        if isinstance(node, nodes.Branch):
            ways = [(node.condition, node.then), (negate(node.condition), node.otherwise)]
            return self._either(case, ways, node.place)
        if isinstance(node, nodes.Unevaluated):
            return self.narrow(case, expand(node) if case.kind == node.kind else node.item)
        return self.narrow_all((case,), node.parts, node.place)

    def _failing(self, case: Case, node: Node) -> Cases:
        if isinstance(node, nodes.Leaf):
            other = node.cases.get(case.kind)
            if other is None:
                return (case,)
            pieces = (self._intersect(case, piece) for piece in self._reading(other).complement())
            return tuple(piece for piece in pieces if piece)
        if isinstance(node, nodes.AnyOf):
            return self.narrow_all((case,), map(negate, node.items), node.place)
        if isinstance(node, nodes.OneOf):
            return self._not_exactly_one(case, node)
        if isinstance(node, nodes.Branch):
            ways = [
                (node.condition, negate(node.then)),
                (negate(node.condition), negate(node.otherwise)),
            ]
            return self._either(case, ways, node.place)
        if isinstance(node, nodes.Unevaluated):
            return self.narrow(case, expand(node) if case.kind == node.kind else node.item, False)
        return self._either(case, [(negate(part),) for part in node.parts], node.place)

    def _either(self, case: Case, ways: Iterable[Sequence[Node]], place: str) -> Cases:
        found = [each for way in ways for each in self.narrow_all((case,), way, place)]
        return self._bounded((case,), found, place)

    def _intersect(self, case: Case, other: Case) -> Case | None:
        if other is EVERYTHING[case.kind] or case is EVERYTHING[case.kind]:
            return case if other is EVERYTHING[case.kind] else other
        self._steps += 1 + (len(case.named) // 16 if isinstance(case, Objects) else 0)
        if self._steps > LIMITS.schema_steps:
            raise _too_many(getattr(case, "place", ""))
        return intersect(case, other)

    def _reading(self, case: Case) -> Case:
        if isinstance(case, Strings) and case.languages:
            return replace(case, languages=tuple((it.widened, side) for it, side in case.languages))
        return case

    def _exactly_one(self, case: Case, node: nodes.OneOf) -> Cases:
        return self._either(case, [(item,) for item in node.items], node.place)

    def _not_exactly_one(self, case: Case, node: nodes.OneOf) -> Cases:
        return (case,)

    def _bounded(self, before: Cases, after: list[Case], place: str) -> Cases:
        if len(after) > LIMITS.schema_cases:
            return before
        merged = union(after)
        return before if len(merged) > _LOOSE_CASES else merged


class Algebra(Expansion):
    """The exact expansion."""

    def __init__(self) -> None:
        super().__init__()
        self._loose = Expansion()
        self._empty: dict[Term, bool] = {}

    def member(self, case: Objects, key: str) -> Term:
        """All that an object asks of the value under one key."""
        value = case.terms.get(key, ())
        if not case.every:
            return value
        asked = [each.value for each in case.every if not self.holds(key, negate(each.keys))]
        return term(*value, *asked)

    def holds(self, key: str, node: Node) -> bool:
        return bool(self.narrow(Strings(frozenset([key])), node))

    def is_empty(self, value: Term, depth: int = 0) -> bool:
        """True only if no value matches. False proves nothing."""
        if not value or depth > _PROOF_DEPTH:
            return value == (FALSE,)
        if value not in self._empty:
            self._empty[value] = False
            cases = self._loose.cases(value)
            self._empty[value] = all(self.is_void(case, depth + 1) for case in cases)
        return self._empty[value]

    def is_void(self, case: Case, depth: int = 0) -> bool:
        """As `is_empty`, for a case."""
        if isinstance(case, Objects):
            required = (key for key, _ in case.named if key in case.required)
            return any(self.is_empty(self.member(case, key), depth) for key in required)
        if isinstance(case, Arrays):
            needed = [case.item(at) for at in range(min(case.least, len(case.prefix) + 1))]
            needed += [
                term(*case.rest, each.item)
                for each in case.contains
                if each.least and each.start >= len(case.prefix)
            ]
            return any(self.is_empty(item, depth) for item in needed)
        if isinstance(case, Strings) and len(case.languages) > 1:
            return minimal_dfa(ir.Intersect(case.expressions), case.place).is_empty
        return False

    def _reading(self, case: Case) -> Case:
        return case

    def _failing(self, case: Case, node: Node) -> Cases:
        if isinstance(case, Strings) and case.values:  # quicker tested than proved
            return super()._failing(case, node)
        if all(map(self.is_void, self._loose.narrow(case, node))):
            return (case,)
        return tuple(each for each in super()._failing(case, node) if not self.is_void(each))

    def _exactly_one(self, case: Case, node: nodes.OneOf) -> Cases:
        branches, rivals = self._overlaps(case, node)
        found: list[Case] = []
        for index, cases in branches.items():
            others = [negate(node.items[other]) for other in rivals[index]]
            found += self.narrow_all(cases, others, node.place)
        return self._bounded((case,), found, node.place)

    def _not_exactly_one(self, case: Case, node: nodes.OneOf) -> Cases:
        _, rivals = self._overlaps(case, node)
        ways = [[negate(item) for item in node.items]]
        for index, others in rivals.items():
            ways += [[node.items[index], node.items[other]] for other in others if other > index]
        return self._either(case, ways, node.place)

    def _overlaps(
        self, case: Case, node: nodes.OneOf
    ) -> tuple[dict[int, Cases], dict[int, list[int]]]:
        """The cases of each branch that has any, and the other branches that each may overlap."""
        narrowed = enumerate(self.narrow(case, item) for item in node.items)
        branches = {index: cases for index, cases in narrowed if cases}
        possible = {index: self._loose.narrow(case, item) for index, item in enumerate(node.items)}
        tags = self._tags({index: cases for index, cases in possible.items() if cases})
        bearers = defaultdict(list)
        for index, own in tags.items():
            for tag in own:
                bearers[tag].append(index)
        rivals = {
            index: sorted(
                {other for tag in tags.get(index, ()) for other in bearers[tag]} - {index}
            )
            for index in branches
        }
        return branches, rivals

    def _tags(self, branches: dict[int, Cases]) -> dict[int, set[object]]:
        """Sets that are disjoint only for disjoint branches: their values, or a discriminator's.

        They spare a union of many branches the comparison of every pair.
        """
        cases = [case for each in branches.values() for case in each]
        objects = [case for case in cases if isinstance(case, Objects)]
        keys = frozenset.intersection(*(case.required for case in objects)) if objects else [""]
        best: dict[int, set[object]] = {index: {None} for index in branches}
        for key in sorted(keys):
            tags: dict[int, set[object]] = {index: set() for index in branches}
            listed = [
                (index, part.values if isinstance(part, Strings | Numbers) else None)
                for index, own in branches.items()
                for case in own
                for part in (
                    self._loose.cases(case.terms[key]) if isinstance(case, Objects) else (case,)
                )
            ]
            if all(values for _, values in listed):
                for index, values in listed:
                    tags[index].update(values or ())
                best = max(best, tags, key=lambda each: len(set().union(*each.values())))
        return best

    def _bounded(self, before: Cases, after: list[Case], place: str) -> Cases:
        if len(after) > LIMITS.schema_cases:
            raise _too_many(place)
        return union(after)


def _too_many(place: str) -> GrammarError:
    return GrammarError(
        "the alternatives here multiply into too many cases; tell branches apart by their type or "
        "by a required constant property, or write anyOf for oneOf",
        place or "#",
    )
