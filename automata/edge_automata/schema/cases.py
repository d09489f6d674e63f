"""The normal form of a schema: a union of cases, each a set of JSON values of one kind.

The intersection of two cases is a case, and the complement of one is a union of cases.
"""

from collections import defaultdict
from collections.abc import Iterable
from fractions import Fraction

from edge_automata.schema.containers import Arrays, Objects
from edge_automata.schema.nodes import Leaf
from edge_automata.schema.scalars import Constant, Numbers, Strings

Case = Constant | Numbers | Strings | Arrays | Objects

_WHOLE: tuple[Case, ...] = (
    Objects(),
    Arrays(),
    Strings(),
    Numbers(),
    Constant("true"),
    Constant("false"),
    Constant("null"),
)
EVERYTHING = {case.kind: case for case in _WHOLE}
"""All the values of each kind."""


def intersect(first: Case, second: Case) -> Case | None:
    """Of two cases of one kind. None where they plainly share no value."""
    return first.intersect(second)  # type: ignore[arg-type]


def only(*cases: Case) -> Leaf:
    return Leaf({case.kind: case for case in cases})


def where_applicable(case: Case) -> Leaf:
    """As a keyword reads: values of another kind pass."""
    return Leaf({**EVERYTHING, case.kind: case})


def union(cases: Iterable[Case]) -> tuple[Case, ...]:
    """The same values, with no case twice and listed values gathered."""
    distinct = dict.fromkeys(cases)
    if len(distinct) < 2:
        return tuple(distinct)
    kept: list[Case] = []
    texts: set[str] = set()
    numbers: dict[bool, set[Fraction]] = defaultdict(set)
    as_float = False
    whole = {case.kind: case for case in (Strings(), Numbers()) if case in distinct}
    for case in distinct:
        if case != whole.get(case.kind, case):
            continue
        if isinstance(case, Strings) and case.values:
            texts |= case.values
        elif isinstance(case, Numbers) and case.values:
            numbers[case.integer] |= case.values
            as_float |= case.as_float
        else:
            kept.append(case)
    kept += [Strings(frozenset(texts))] if texts else []
    kept += [
        Numbers(frozenset(values), integer=integer, as_float=as_float)
        for integer, values in numbers.items()
    ]
    return tuple(kept)
