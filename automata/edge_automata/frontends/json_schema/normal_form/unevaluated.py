"""Rewrites `unevaluatedProperties` and `unevaluatedItems` in terms of the other nodes.

What a schema evaluates depends on which of its branches hold. Evaluating more leaves less to check,
so it is enough that the remainder is valid for *some* choice of branches that hold.
"""

from __future__ import annotations

from edge_automata.errors import GrammarError
from edge_automata.frontends.json_schema.formula import nodes
from edge_automata.frontends.json_schema.formula.cases import Leaf, make_leaf
from edge_automata.frontends.json_schema.formula.containers import (
    ArrayCase,
    ObjectCase,
    PropertyConstraint,
)
from edge_automata.frontends.json_schema.formula.nodes import (
    TRUE,
    Conjunction,
    Evaluated,
    Formula,
    conjoin,
    negate,
)
from edge_automata.limits import LIMITS

_Alternatives = list[tuple[Conjunction, Evaluated]]
"""Pairs of a condition and what a valid node evaluates, at least, if that condition holds too."""

_NOTHING_EVALUATED: _Alternatives = [((), Evaluated())]


def rewrite_unevaluated(node: nodes.Unevaluated) -> Formula:
    alternatives = _EvaluationAnalysis(node).analyze(node.item)
    choices = [
        nodes.AllOf((*condition, _constrain_remainder(node, evaluated)))
        for condition, evaluated in alternatives
    ]
    return nodes.AllOf((node.item, nodes.AnyOf(tuple(choices), node.place)), node.place)


def _constrain_remainder(node: nodes.Unevaluated, evaluated: Evaluated) -> Formula:
    if node.kind == ObjectCase.kind:
        others = PropertyConstraint(negate(nodes.AnyOf(evaluated.keys)), node.rest)
        return make_leaf(ObjectCase(for_all=(others,), is_open=True, place=node.place))
    rest = nodes.AnyOf((*evaluated.items, node.rest)) if evaluated.items else node.rest
    return make_leaf(
        ArrayCase(((),) * evaluated.prefix, () if TRUE in evaluated.items else conjoin(rest))
    )


class _EvaluationAnalysis:
    """Finds what each node evaluates, for one `unevaluated*` keyword."""

    def __init__(self, keyword: nodes.Unevaluated) -> None:
        self._keyword = keyword
        self._cache: dict[Formula, _Alternatives] = {}

    def analyze(self, node: Formula) -> _Alternatives:
        if node not in self._cache:
            alternatives = list(dict.fromkeys(self._find(node)))
            self._cache[node] = (
                alternatives
                if any(evaluated != Evaluated() for _, evaluated in alternatives)
                else _NOTHING_EVALUATED
            )
        return self._cache[node]

    def _find(self, node: Formula) -> _Alternatives:
        is_object = self._keyword.kind == ObjectCase.kind
        if isinstance(node, Leaf):
            both = node.evaluated
            own = Evaluated(both.keys) if is_object else Evaluated((), both.prefix, both.items)
            return [((), own)]
        if isinstance(node, nodes.Not | nodes.ForeignKeywords):
            return _NOTHING_EVALUATED
        if isinstance(node, nodes.Unevaluated) and node.kind == self._keyword.kind:
            return [((), Evaluated(keys=(TRUE,)) if is_object else Evaluated(items=(TRUE,)))]
        if isinstance(node, nodes.OneOf):
            return [
                alternative
                for item in node.items
                for alternative in self._add_condition(item, self.analyze(item))
            ]
        if isinstance(node, nodes.IfThenElse):
            then = self._product([self.analyze(node.condition), self.analyze(node.then)])
            otherwise = self._add_condition(negate(node.condition), self.analyze(node.otherwise))
            return self._add_condition(node.condition, then) + otherwise
        if isinstance(node, nodes.AnyOf):
            evaluating = [
                item for item in node.items if self.analyze(item) is not _NOTHING_EVALUATED
            ]
            return self._product(
                [
                    _NOTHING_EVALUATED + self._add_condition(it, self.analyze(it))
                    for it in evaluating
                ]
            )
        return self._product([self.analyze(part) for part in node.parts])

    @staticmethod
    def _add_condition(node: Formula, alternatives: _Alternatives) -> _Alternatives:
        return [(conjoin(node, *condition), evaluated) for condition, evaluated in alternatives]

    def _product(self, factors: list[_Alternatives]) -> _Alternatives:
        alternatives = _NOTHING_EVALUATED
        for factor in factors:
            if len(alternatives) * len(factor) > LIMITS.schema_cases:
                raise GrammarError(
                    "what counts as evaluated depends on too many branches; use "
                    "additionalProperties or items inside each branch",
                    self._keyword.place,
                )
            alternatives = [
                (conjoin(*a, *b), evaluated | more)
                for a, evaluated in alternatives
                for b, more in factor
            ]
        return alternatives
