"""Computes the exact normal form of a formula, and proves that a formula matches nothing.

Negation multiplies cases, so it is skipped wherever the two sides are provably disjoint. The proofs
use the approximate normal form. That may match too much, but it never looks inside an item or a
property, so it terminates on recursive schemas too.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from edge_automata import ir
from edge_automata.frontends.json_schema.formula import nodes
from edge_automata.frontends.json_schema.formula.cases import Case, Leaf, union
from edge_automata.frontends.json_schema.formula.containers import ArrayCase, ObjectCase
from edge_automata.frontends.json_schema.formula.nodes import (
    FALSE,
    Conjunction,
    Formula,
    conjoin,
    negate,
)
from edge_automata.frontends.json_schema.formula.scalars import NumberCase, StringCase
from edge_automata.frontends.json_schema.normal_form.approximate import (
    ApproximateNormalizer,
    Cases,
    make_too_many_cases_error,
)
from edge_automata.fsm.conversion import build_minimal_dfa
from edge_automata.limits import LIMITS

_MAX_PROOF_DEPTH = 12


class SchemaNormalizer(ApproximateNormalizer):
    """Expands formulas into exact unions of cases.

    Proofs of emptiness take the cases in `assume_empty` to match nothing, and expand formulas with
    `approximate`. Passing an exact normalizer there proves more, at a higher cost.
    """

    def __init__(
        self,
        assume_empty: Iterable[ObjectCase] = (),
        approximate: ApproximateNormalizer | None = None,
    ) -> None:
        super().__init__()
        self._approximate = approximate or ApproximateNormalizer()
        self.negated_foreign = self._approximate.negated_foreign
        self._empty: dict[Conjunction, bool] = {}
        self._assume_empty = frozenset(assume_empty)

    def get_property_schema(self, case: ObjectCase, key: str) -> Conjunction:
        """Returns all that `case` requires of the value of the property `key`."""
        value = case.by_key.get(key, ())
        if not case.for_all:
            return value
        applicable = [
            each.value for each in case.for_all if not self.key_matches(key, negate(each.keys))
        ]
        return conjoin(*value, *applicable)

    def key_matches(self, key: str, node: Formula) -> bool:
        return bool(self.narrow(StringCase(frozenset([key])), node))

    def is_empty(self, conjunction: Conjunction, depth: int = 0) -> bool:
        """Returns True if `conjunction` provably matches nothing. False proves nothing."""
        if not conjunction or depth > _MAX_PROOF_DEPTH:
            return conjunction == (FALSE,)
        if conjunction not in self._empty:
            self._empty[conjunction] = False
            cases = self._approximate.normalize(conjunction)
            self._empty[conjunction] = all(self.is_empty_case(case, depth + 1) for case in cases)
        return self._empty[conjunction]

    def is_empty_case(self, case: Case, depth: int = 0) -> bool:
        """Returns True if `case` provably matches nothing. False proves nothing."""
        if isinstance(case, ObjectCase):
            if self._assume_empty and case in self._assume_empty:
                return True
            required = (key for key, _ in case.properties if key in case.required)
            return any(
                self.is_empty(self.get_property_schema(case, key), depth) for key in required
            )
        if isinstance(case, ArrayCase):
            needed = [
                case.get_item_schema(at) for at in range(min(case.min_items, len(case.prefix) + 1))
            ]
            needed += [
                conjoin(*case.rest, each.item)
                for each in case.contains
                if each.min_count and each.start >= len(case.prefix)
            ]
            return any(self.is_empty(item, depth) for item in needed)
        if isinstance(case, StringCase) and len(case.languages) > 1:
            return build_minimal_dfa(ir.Intersect(case.expressions), case.place).is_empty
        return False

    def _adjust_case(self, case: Case) -> Case:
        return case

    def _narrow_to_invalid(self, case: Case, node: Formula) -> Cases:
        if isinstance(case, StringCase) and case.values:  # testing each is faster than a proof
            return super()._narrow_to_invalid(case, node)
        if all(map(self.is_empty_case, self._approximate.narrow(case, node))):
            return (case,)
        found = super()._narrow_to_invalid(case, node)
        if isinstance(node, Leaf) and isinstance(other := node.cases.get(case.kind), ObjectCase):
            found = self._split_by_discriminator(found, case, other)
        return tuple(each for each in found if not self.is_empty_case(each))

    def _split_by_discriminator(self, found: Cases, case: Case, other: ObjectCase) -> Cases:
        """Splits `found`, the ways to fail `other`, by the discriminator property of `other`.

        Each result either has a wrong discriminator, or has the right one and fails elsewhere. The
        latter are disjoint from the sibling branches, so negating those does not multiply them.
        """
        for key, value in other.properties:
            if (
                key in other.required
                and self._enumerate_values(self._approximate.normalize(value)) is not None
            ):
                right = ObjectCase(((key, value),), frozenset([key]))
                wrong = [self._intersect(case, piece) for piece in right.complement()]
                rest = [self._intersect(each, right) for each in found if each not in wrong]
                return tuple(each for each in wrong + rest if each)
        return found

    @staticmethod
    def _enumerate_values(cases: Cases) -> set[object] | None:
        """Returns the values of `cases` if they are enumerated strings and numbers, else None."""
        listed: set[object] = set()
        for case in cases:
            if not isinstance(case, StringCase | NumberCase) or case.values is None:
                return None
            listed.update(case.values)
        return listed

    def _narrow_one_of(self, case: Case, node: nodes.OneOf) -> Cases:
        branches, overlapping = self._find_overlaps(case, node)
        found: list[Case] = []
        for index, cases in branches.items():
            others = [negate(node.items[other]) for other in overlapping[index]]
            for own in cases:
                found += _mark_incidental_keys(own, self.narrow_all((own,), others, node.place))
        return self._merge_within_limit((case,), found, node.place, len(branches))

    def _narrow_not_one_of(self, case: Case, node: nodes.OneOf) -> Cases:
        _, overlapping = self._find_overlaps(case, node)
        alternatives = [[negate(item) for item in node.items]]
        for index, others in overlapping.items():
            alternatives += [
                [node.items[index], node.items[other]] for other in others if other > index
            ]
        return self._narrow_to_any(case, alternatives, node.place)

    def _find_overlaps(
        self, case: Case, node: nodes.OneOf
    ) -> tuple[dict[int, Cases], dict[int, list[int]]]:
        """Returns, by index, each non-empty branch's cases and the branches that it may overlap."""
        narrowed = enumerate(self.narrow(case, item) for item in node.items)
        branches = {index: cases for index, cases in narrowed if cases}
        possible = {
            index: self._approximate.narrow(case, item) for index, item in enumerate(node.items)
        }
        tags = self._find_tags({index: cases for index, cases in possible.items() if cases})
        branches_by_tag = defaultdict(list)
        for index, own in tags.items():
            for tag in own:
                branches_by_tag[tag].append(index)
        overlapping = {
            index: sorted(
                {other for tag in tags.get(index, ()) for other in branches_by_tag[tag]} - {index}
            )
            for index in branches
        }
        return branches, overlapping

    def _find_tags(self, branches: dict[int, Cases]) -> dict[int, set[object]]:
        """Returns a set for each branch: its values, or those of a discriminator property.

        Branches with disjoint sets are disjoint, so a large `oneOf` need not compare every pair.
        """
        cases = [case for each in branches.values() for case in each]
        objects = [case for case in cases if isinstance(case, ObjectCase)]
        keys = frozenset.intersection(*(case.required for case in objects)) if objects else [""]
        best: dict[int, set[object]] = {index: {None} for index in branches}
        for key in sorted(keys):
            tags = {}
            for index, own in branches.items():
                parts = (
                    self._approximate.normalize(case.by_key[key])
                    if isinstance(case, ObjectCase)
                    else (case,)
                    for case in own
                )
                if (listed := self._enumerate_values(sum(parts, ()))) is None:
                    break
                tags[index] = listed
            else:
                best = max(best, tags, key=lambda each: len(set().union(*each.values())))
        return best

    def _narrow_foreign(self, case: Case, node: nodes.ForeignKeywords) -> Cases:
        return self.narrow_all((case,), node.items, node.place)

    def _drop_empty(self, cases: list[Case]) -> list[Case]:
        return [case for case in cases if not self.is_empty_case(case)]

    def _merge_within_limit(
        self, before: Cases, after: list[Case], place: str, branch_count: int = 0
    ) -> Cases:
        """Returns the union of `after`. Raises if it exceeds both the limit and its inputs."""
        merged = union(after)
        if len(merged) > max(LIMITS.schema_cases, len(before), branch_count):
            raise make_too_many_cases_error(place)
        return merged


def _mark_incidental_keys(branch: Case, cases: Cases) -> Cases:
    """Marks the keys that `cases` require beyond `branch`, if some case needs no such key."""
    objects = [case for case in cases if isinstance(case, ObjectCase)]
    if not isinstance(branch, ObjectCase) or all(it.required != branch.required for it in objects):
        return cases
    return tuple(
        replace(case, incidental_keys=case.incidental_keys | (case.required - branch.required))
        for case in objects
    )
