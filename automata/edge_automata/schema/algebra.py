"""The exact normal form of a term, and proofs that a term is empty.

Negation multiplies cases, so it is skipped wherever the two sides provably share no value. Such
proofs use the loose expansion, which may give too many values but never looks inside one, and so
ends on recursive schemas too.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from edge_automata import ir
from edge_automata.automaton.dfa import minimal_dfa
from edge_automata.limits import LIMITS
from edge_automata.schema import nodes
from edge_automata.schema.cases import Case, union
from edge_automata.schema.containers import Arrays, Objects
from edge_automata.schema.expansion import Cases, Expansion, too_many
from edge_automata.schema.nodes import FALSE, Node, Term, negate, term
from edge_automata.schema.scalars import Numbers, Strings

_PROOF_DEPTH = 12


class Algebra(Expansion):
    """The exact expansion. Its proofs take the objects in `void` to have no value.

    They rest on the expansion `loose`. An exact one proves more, at more cost.
    """

    def __init__(self, void: Iterable[Objects] = (), loose: Expansion | None = None) -> None:
        super().__init__()
        self._loose = loose or Expansion()
        self.unfailed = self._loose.unfailed
        self._empty: dict[Term, bool] = {}
        self._void = frozenset(void)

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
            if self._void and case in self._void:
                return True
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
        found = super()._failing(case, node)
        if isinstance(node, nodes.Leaf) and isinstance(other := node.cases.get(case.kind), Objects):
            found = self._by_discriminator(found, case, other)
        return tuple(each for each in found if not self.is_void(each))

    def _by_discriminator(self, found: Cases, case: Case, other: Objects) -> Cases:
        """The ways to fail `other`, where all but those of its discriminator pass that.

        They are then disjoint from the sibling branches, whose failures would multiply them.
        """
        for key, value in other.named:
            if key in other.required and self._listed(self._loose.cases(value)) is not None:
                right = Objects(((key, value),), frozenset([key]))
                wrong = [self._intersect(case, piece) for piece in right.complement()]
                rest = [self._intersect(each, right) for each in found if each not in wrong]
                return tuple(each for each in wrong + rest if each)
        return found

    @staticmethod
    def _listed(cases: Cases) -> set[object] | None:
        """All the values of some cases, if they are listed strings and numbers."""
        listed: set[object] = set()
        for case in cases:
            if not isinstance(case, Strings | Numbers) or case.values is None:
                return None
            listed.update(case.values)
        return listed

    def _exactly_one(self, case: Case, node: nodes.OneOf) -> Cases:
        branches, rivals = self._overlaps(case, node)
        found: list[Case] = []
        for index, cases in branches.items():
            others = [negate(node.items[other]) for other in rivals[index]]
            for own in cases:
                found += _mark_contrived(own, self.narrow_all((own,), others, node.place))
        return self._bounded((case,), found, node.place, len(branches))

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
            tags = {}
            for index, own in branches.items():
                parts = (
                    self._loose.cases(case.terms[key]) if isinstance(case, Objects) else (case,)
                    for case in own
                )
                if (listed := self._listed(sum(parts, ()))) is None:
                    break
                tags[index] = listed
            else:
                best = max(best, tags, key=lambda each: len(set().union(*each.values())))
        return best

    def _foreign(self, case: Case, node: nodes.Foreign) -> Cases:
        return self.narrow_all((case,), node.items, node.place)

    def _possible(self, cases: list[Case]) -> list[Case]:
        return [case for case in cases if not self.is_void(case)]

    def _bounded(self, before: Cases, after: list[Case], place: str, written: int = 0) -> Cases:
        """As many cases as the schema has `written` out are no blow-up, however many."""
        merged = union(after)
        if len(merged) > max(LIMITS.schema_cases, len(before), written):
            raise too_many(place)
        return merged


def _mark_contrived(branch: Case, cases: Cases) -> Cases:
    """Where a branch can fail its rivals without further keys, marks those that other ways add."""
    objects = [case for case in cases if isinstance(case, Objects)]
    if not isinstance(branch, Objects) or all(it.required != branch.required for it in objects):
        return cases
    return tuple(
        replace(case, contrived=case.contrived | (case.required - branch.required))
        for case in objects
    )
