"""Expands a formula into a union of cases that may match too much, but is cheap to compute.

Only one level of an instance is expanded at a time. Negation is pushed down to the leaves, where
each case can list its complement. `SchemaNormalizer` overrides the steps that approximate.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from edge_automata.errors import GrammarError
from edge_automata.frontends.json_schema.formula import nodes
from edge_automata.frontends.json_schema.formula.cases import (
    ALL_VALUES,
    Case,
    Leaf,
    intersect,
    union,
)
from edge_automata.frontends.json_schema.formula.containers import ObjectCase
from edge_automata.frontends.json_schema.formula.nodes import Conjunction, Formula, negate
from edge_automata.frontends.json_schema.formula.scalars import StringCase
from edge_automata.frontends.json_schema.normal_form.unevaluated import rewrite_unevaluated
from edge_automata.fsm.compile_budget import poll_interrupt
from edge_automata.limits import LIMITS

Cases = tuple[Case, ...]

_MAX_APPROXIMATE_CASES = 64


class ApproximateNormalizer:
    """Treats `oneOf` as `anyOf`, and skips any constraint that would give too many cases."""

    def __init__(self) -> None:
        self._normalized: dict[Conjunction, Cases] = {}
        self._narrowed: dict[tuple[Case, Formula, bool], Cases] = {}
        self._steps = 0
        self.negated_foreign: list[str] = []
        """The places of the foreign keywords that an instance was required to fail."""

    def normalize(self, conjunction: Conjunction) -> Cases:
        """Returns the cases whose union is the set of instances that match `conjunction`."""
        if conjunction not in self._normalized:
            poll_interrupt(100)
            if conjunction and isinstance(conjunction[0], Leaf):
                start = tuple(map(self._adjust_case, conjunction[0].cases.values()))
                rest = conjunction[1:]
            else:
                start, rest = tuple(ALL_VALUES.values()), conjunction
            try:
                self._normalized[conjunction] = self.narrow_all(start, rest)
            except RecursionError:
                reason = "references and combinations of schemas nest too deeply; flatten them"
                raise GrammarError(reason, conjunction[0].place or "#") from None
        return self._normalized[conjunction]

    def narrow_all(self, cases: Cases, conjunction: Iterable[Formula], place: str = "") -> Cases:
        """Returns the parts of `cases` that match every node of `conjunction`."""
        for node in conjunction:
            parts = [self.narrow(case, node) for case in cases]
            narrowed = [each for part in parts for each in part]
            largest = max(map(len, parts), default=0)
            cases = self._merge_within_limit(cases, narrowed, node.place or place, largest)
        return cases

    def narrow(self, case: Case, node: Formula, holds: bool = True) -> Cases:
        """Returns the parts of `case` that match `node`, or that fail it if `holds` is False."""
        if isinstance(node, nodes.Not):
            return self.narrow(case, node.item, not holds)
        if isinstance(node, Leaf) and holds:
            other = node.cases.get(case.kind)
            both = other and self._intersect(case, self._adjust_case(other))
            return (both,) if both else ()
        key = (case, node, holds)
        found = self._narrowed.get(key)
        if found is None:
            narrow = self._narrow_to_valid if holds else self._narrow_to_invalid
            found = self._narrowed[key] = narrow(case, node)
        return found

    def _narrow_to_valid(self, case: Case, node: Formula) -> Cases:
        if isinstance(node, nodes.AnyOf):
            return self._narrow_to_any(case, [(item,) for item in node.items], node.place)
        if isinstance(node, nodes.OneOf):
            return self._narrow_one_of(case, node)
        if isinstance(node, nodes.ForeignKeywords):
            return self._narrow_foreign(case, node)
        if isinstance(node, nodes.IfThenElse):
            alternatives = [(node.condition, node.then), (negate(node.condition), node.otherwise)]
            return self._narrow_to_any(case, alternatives, node.place)
        if isinstance(node, nodes.Unevaluated):
            return self.narrow(
                case, rewrite_unevaluated(node) if case.kind == node.kind else node.item
            )
        return self.narrow_all((case,), node.parts, node.place)

    def _narrow_to_invalid(self, case: Case, node: Formula) -> Cases:
        if isinstance(node, Leaf):
            other = node.cases.get(case.kind)
            if other is None:
                return (case,)
            pieces = (
                self._intersect(case, piece) for piece in self._adjust_case(other).complement()
            )
            return tuple(piece for piece in pieces if piece)
        if isinstance(node, nodes.AnyOf):
            return self.narrow_all((case,), map(negate, node.items), node.place)
        if isinstance(node, nodes.OneOf):
            return self._narrow_not_one_of(case, node)
        if isinstance(node, nodes.ForeignKeywords):
            self.negated_foreign.append(node.place)
            return ()
        if isinstance(node, nodes.IfThenElse):
            alternatives = [
                (node.condition, negate(node.then)),
                (negate(node.condition), negate(node.otherwise)),
            ]
            return self._narrow_to_any(case, alternatives, node.place)
        if isinstance(node, nodes.Unevaluated):
            return self.narrow(
                case, rewrite_unevaluated(node) if case.kind == node.kind else node.item, False
            )
        return self._narrow_to_any(case, [(negate(part),) for part in node.parts], node.place)

    def _narrow_to_any(
        self, case: Case, alternatives: Sequence[Sequence[Formula]], place: str
    ) -> Cases:
        """Returns the parts of `case` that match all the nodes of at least one alternative."""
        found = [
            each
            for alternative in alternatives
            for each in self.narrow_all((case,), alternative, place)
        ]
        return self._merge_within_limit((case,), self._drop_empty(found), place, len(alternatives))

    def _intersect(self, case: Case, other: Case) -> Case | None:
        if other is ALL_VALUES[case.kind] or case is ALL_VALUES[case.kind]:
            return case if other is ALL_VALUES[case.kind] else other
        self._steps += 1 + (len(case.properties) // 16 if isinstance(case, ObjectCase) else 0)
        poll_interrupt(100)
        if self._steps > LIMITS.schema_steps:
            raise make_too_many_cases_error(getattr(case, "place", ""))
        return intersect(case, other)

    def _adjust_case(self, case: Case) -> Case:
        """Widens a leaf's formats to include the strings that validators disagree about."""
        if isinstance(case, StringCase) and case.languages:
            languages = tuple((it.widened, side) for it, side in case.languages)
            return replace(case, max_length=case.lenient_max_length, languages=languages)
        return case

    def _narrow_one_of(self, case: Case, node: nodes.OneOf) -> Cases:
        return self._narrow_to_any(case, [(item,) for item in node.items], node.place)

    def _narrow_not_one_of(self, case: Case, node: nodes.OneOf) -> Cases:
        return (case,)

    def _narrow_foreign(self, case: Case, node: nodes.ForeignKeywords) -> Cases:
        return (case,)

    def _drop_empty(self, cases: list[Case]) -> list[Case]:
        return cases

    def _merge_within_limit(
        self, before: Cases, after: list[Case], place: str, branch_count: int = 0
    ) -> Cases:
        """Returns the union of `after`, or `before` if that union has too many cases."""
        merged = union(after)
        return before if len(merged) > _MAX_APPROXIMATE_CASES else merged


class TooManyCasesError(GrammarError):
    """The normal form of a schema exceeds a limit on its size."""


def make_too_many_cases_error(place: str) -> GrammarError:
    return TooManyCasesError(
        "the alternatives here multiply into too many cases; tell branches apart by their type or "
        "by a required constant property, or write anyOf for oneOf",
        place or "#",
    )
