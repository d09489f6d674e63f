"""Formulas to unions of cases, one level of a value at a time.

Negation is pushed down to the leaves, whose cases know their complement.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from edge_automata.automaton.work import pass_time
from edge_automata.errors import GrammarError
from edge_automata.limits import LIMITS
from edge_automata.schema import nodes
from edge_automata.schema.cases import EVERYTHING, Case, intersect, union
from edge_automata.schema.containers import Objects
from edge_automata.schema.nodes import Node, Term, negate
from edge_automata.schema.scalars import Strings
from edge_automata.schema.unevaluated import expand

Cases = tuple[Case, ...]

_LOOSE_CASES = 64


class Expansion:
    """The loose expansion: `oneOf` reads as `anyOf`, and what gives many cases is passed over."""

    def __init__(self) -> None:
        self._terms: dict[Term, Cases] = {}
        self._narrowed: dict[tuple[Case, Node, bool], Cases] = {}
        self._steps = 0
        self.unfailed: list[str] = []
        """The places of the foreign keywords that a value was asked to fail."""

    def cases(self, value: Term) -> Cases:
        if value not in self._terms:
            pass_time(100)
            if value and isinstance(value[0], nodes.Leaf):
                start, rest = tuple(map(self._reading, value[0].cases.values())), value[1:]
            else:
                start, rest = tuple(EVERYTHING.values()), value
            try:
                self._terms[value] = self.narrow_all(start, rest)
            except RecursionError:
                reason = "references and combinations of schemas nest too deeply; flatten them"
                raise GrammarError(reason, value[0].place or "#") from None
        return self._terms[value]

    def narrow_all(self, cases: Cases, value: Iterable[Node], place: str = "") -> Cases:
        for node in value:
            parts = [self.narrow(case, node) for case in cases]
            narrowed = [each for part in parts for each in part]
            largest = max(map(len, parts), default=0)
            cases = self._bounded(cases, narrowed, node.place or place, largest)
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
        if isinstance(node, nodes.Foreign):
            return self._foreign(case, node)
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
        if isinstance(node, nodes.Foreign):
            self.unfailed.append(node.place)
            return ()
        if isinstance(node, nodes.Branch):
            ways = [
                (node.condition, negate(node.then)),
                (negate(node.condition), negate(node.otherwise)),
            ]
            return self._either(case, ways, node.place)
        if isinstance(node, nodes.Unevaluated):
            return self.narrow(case, expand(node) if case.kind == node.kind else node.item, False)
        return self._either(case, [(negate(part),) for part in node.parts], node.place)

    def _either(self, case: Case, ways: Sequence[Sequence[Node]], place: str) -> Cases:
        found = [each for way in ways for each in self.narrow_all((case,), way, place)]
        return self._bounded((case,), self._possible(found), place, len(ways))

    def _intersect(self, case: Case, other: Case) -> Case | None:
        if other is EVERYTHING[case.kind] or case is EVERYTHING[case.kind]:
            return case if other is EVERYTHING[case.kind] else other
        self._steps += 1 + (len(case.named) // 16 if isinstance(case, Objects) else 0)
        pass_time(100)
        if self._steps > LIMITS.schema_steps:
            raise too_many(getattr(case, "place", ""))
        return intersect(case, other)

    def _reading(self, case: Case) -> Case:
        if isinstance(case, Strings) and case.languages:
            languages = tuple((it.widened, side) for it, side in case.languages)
            return replace(case, most=case.outside_above, languages=languages)
        return case

    def _exactly_one(self, case: Case, node: nodes.OneOf) -> Cases:
        return self._either(case, [(item,) for item in node.items], node.place)

    def _not_exactly_one(self, case: Case, node: nodes.OneOf) -> Cases:
        return (case,)

    def _foreign(self, case: Case, node: nodes.Foreign) -> Cases:
        return (case,)

    def _possible(self, cases: list[Case]) -> list[Case]:
        return cases

    def _bounded(self, before: Cases, after: list[Case], place: str, written: int = 0) -> Cases:
        merged = union(after)
        return before if len(merged) > _LOOSE_CASES else merged


class TooManyCasesError(GrammarError):
    pass


def too_many(place: str) -> GrammarError:
    return TooManyCasesError(
        "the alternatives here multiply into too many cases; tell branches apart by their type or "
        "by a required constant property, or write anyOf for oneOf",
        place or "#",
    )
