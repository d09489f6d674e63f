"""`unevaluatedProperties` and `unevaluatedItems` in terms of the other nodes.

What a schema evaluates depends on which of its branches hold. Evaluating more only ever asks less
of the rest, so it is enough that *some* choice of branches that hold leaves a valid rest.
"""

from __future__ import annotations

from edge_automata.errors import GrammarError
from edge_automata.limits import LIMITS
from edge_automata.schema import nodes
from edge_automata.schema.cases import only
from edge_automata.schema.containers import Arrays, Members, Objects
from edge_automata.schema.nodes import TRUE, Evaluated, Node, Term, negate, term

_Ways = list[tuple[Term, Evaluated]]
"""Given that a node holds: if the term holds too, at least that much is evaluated."""

_NOTHING: _Ways = [((), Evaluated())]


def expand(node: nodes.Unevaluated) -> Node:
    ways = _Finder(node).ways(node.item)
    choices = [nodes.AllOf((*given, _rest(node, seen))) for given, seen in ways]
    return nodes.AllOf((node.item, nodes.AnyOf(tuple(choices), node.place)), node.place)


def _rest(node: nodes.Unevaluated, seen: Evaluated) -> Node:
    if node.kind == Objects.kind:
        others = Members(negate(nodes.AnyOf(seen.keys)), node.rest)
        return only(Objects(every=(others,), open=True, place=node.place))
    rest = nodes.AnyOf((*seen.items, node.rest)) if seen.items else node.rest
    return only(Arrays(((),) * seen.prefix, () if TRUE in seen.items else term(rest)))


class _Finder:
    def __init__(self, owner: nodes.Unevaluated) -> None:
        self._owner = owner
        self._found: dict[Node, _Ways] = {}

    def ways(self, node: Node) -> _Ways:
        if node not in self._found:
            ways = list(dict.fromkeys(self._find(node)))
            self._found[node] = ways if any(seen != Evaluated() for _, seen in ways) else _NOTHING
        return self._found[node]

    def _find(self, node: Node) -> _Ways:
        of_keys = self._owner.kind == Objects.kind
        if isinstance(node, nodes.Leaf):
            seen = node.evaluated
            return [
                ((), Evaluated(seen.keys) if of_keys else Evaluated((), seen.prefix, seen.items))
            ]
        if isinstance(node, nodes.Not | nodes.Foreign):
            return _NOTHING
        if isinstance(node, nodes.Unevaluated) and node.kind == self._owner.kind:
            return [((), Evaluated(keys=(TRUE,)) if of_keys else Evaluated(items=(TRUE,)))]
        if isinstance(node, nodes.OneOf):
            return [way for item in node.items for way in self._given(item, self.ways(item))]
        if isinstance(node, nodes.Branch):
            then = self._product([self.ways(node.condition), self.ways(node.then)])
            otherwise = self._given(negate(node.condition), self.ways(node.otherwise))
            return self._given(node.condition, then) + otherwise
        if isinstance(node, nodes.AnyOf):
            telling = [item for item in node.items if self.ways(item) is not _NOTHING]
            return self._product([_NOTHING + self._given(it, self.ways(it)) for it in telling])
        return self._product([self.ways(part) for part in node.parts])

    @staticmethod
    def _given(node: Node, ways: _Ways) -> _Ways:
        return [(term(node, *given), seen) for given, seen in ways]

    def _product(self, factors: list[_Ways]) -> _Ways:
        ways = _NOTHING
        for factor in factors:
            if len(ways) * len(factor) > LIMITS.schema_cases:
                raise GrammarError(
                    "what counts as evaluated depends on too many branches; use "
                    "additionalProperties or items inside each branch",
                    self._owner.place,
                )
            ways = [(term(*a, *b), seen | more) for a, seen in ways for b, more in factor]
        return ways
