"""Cases, which are the constraints at the leaves of a formula, and operations on them.

A case is a set of JSON instances of one kind, such as "strings of up to 5 characters". The
intersection of two cases is a case, and the complement of a case is a union of cases.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from fractions import Fraction

from edge_automata.frontends.json_schema.formula.containers import ArrayCase, ObjectCase
from edge_automata.frontends.json_schema.formula.nodes import Evaluated, Formula
from edge_automata.frontends.json_schema.formula.scalars import LiteralCase, NumberCase, StringCase

Case = LiteralCase | NumberCase | StringCase | ArrayCase | ObjectCase

_UNCONSTRAINED: tuple[Case, ...] = (
    ObjectCase(),
    ArrayCase(),
    StringCase(),
    NumberCase(),
    LiteralCase("true"),
    LiteralCase("false"),
    LiteralCase("null"),
)
ALL_VALUES = {case.kind: case for case in _UNCONSTRAINED}
"""The unconstrained case of each kind."""


@dataclass(eq=False)
class Leaf(Formula):
    """A formula node that matches any of its cases. It has at most one case of each kind."""

    cases: dict[str, Case]
    evaluated: Evaluated = field(default_factory=Evaluated)


def intersect(first: Case, second: Case) -> Case | None:
    """Intersects two cases of the same kind. Returns None if the result is trivially empty."""
    return first.intersect(second)  # type: ignore[arg-type]


def make_leaf(*cases: Case) -> Leaf:
    """Returns a leaf that matches these cases, and no instance of another kind."""
    return Leaf({case.kind: case for case in cases})


def make_keyword_leaf(case: Case) -> Leaf:
    """Returns a leaf that matches `case` and, as a keyword does, every instance of another kind."""
    return Leaf({**ALL_VALUES, case.kind: case})


def union(cases: Iterable[Case]) -> tuple[Case, ...]:
    """Simplifies a union of cases: drops duplicates, and merges enumerated values."""
    distinct = dict.fromkeys(cases)
    if len(distinct) < 2:
        return tuple(distinct)
    kept: list[Case] = []
    texts: set[str] = set()
    numbers: dict[bool, set[Fraction]] = defaultdict(set)
    as_float = False
    unconstrained = {case.kind: case for case in (StringCase(), NumberCase()) if case in distinct}
    for case in distinct:
        if case != unconstrained.get(case.kind, case):
            continue
        if isinstance(case, StringCase) and case.values:
            texts |= case.values
        elif isinstance(case, NumberCase) and case.values:
            numbers[case.integer] |= case.values
            as_float |= case.as_float
        else:
            kept.append(case)
    kept += [StringCase(frozenset(texts))] if texts else []
    kept += [
        NumberCase(frozenset(values), integer=integer, as_float=as_float)
        for integer, values in numbers.items()
    ]
    return tuple(kept)
