"""Unicode properties and case folding, as ECMA-262 names them.

They come from a table that ships with the package, because `unicodedata` changes with Python's
version and the same sources must give the same bytes. scripts/unicode_table.py writes the table.
"""

import json
from bisect import bisect_left, bisect_right
from functools import cache, lru_cache
from importlib.resources import files
from itertools import accumulate
from typing import Any

from edge_automata.ranges import SCALARS, Ranges, intersect, merge

_FAMILIES = {
    "General_Category": "gc",
    "gc": "gc",
    "Script": "sc",
    "sc": "sc",
    "Script_Extensions": "scx",
    "scx": "scx",
}


@cache
def _table() -> Any:
    return json.loads((files(__package__) / "unicode.json").read_text(encoding="utf-8"))


@cache
def _sets(family: str) -> dict[str, str]:
    return {name: gaps for names, gaps in _table()[family].items() for name in names.split()}


@lru_cache(maxsize=256)
def property_ranges(name: str) -> Ranges | None:
    """The code points of `\\p{name}`, or None where there is no such property."""
    family, equals, value = name.partition("=")
    if equals:
        gaps = _sets(_FAMILIES[family]).get(value) if family in _FAMILIES else None
    else:
        gaps = _sets("gc").get(name, _sets("binary").get(name))
    return None if gaps is None else _ranges(gaps)


@cache
def assigned_by(version: str) -> Ranges:
    """The code points that an earlier version of Unicode had assigned."""
    return _ranges(_table()["age"][version])


def _ranges(gaps: str) -> Ranges:
    bounds = list(accumulate(map(int, gaps.split())))
    return intersect(tuple(zip(bounds[::2], bounds[1::2], strict=True)), SCALARS)


@cache
def _cases() -> tuple[list[int], dict[int, list[int]]]:
    """The sorted code points that have another case, and all the cases of each."""
    groups = [[int(point) for point in group.split()] for group in _table()["cases"].split(",")]
    cases = {point: group for group in groups for point in group}
    return sorted(cases), cases


@lru_cache(maxsize=1024)
def with_other_cases(ranges: Ranges) -> Ranges:
    """The code points whose simple case folding is that of one in `ranges`."""
    points, cases = _cases()
    others = [
        (other, other)
        for low, high in ranges
        for point in points[bisect_left(points, low) : bisect_right(points, high)]
        for other in cases[point]
        if not low <= other <= high
    ]
    return merge([*ranges, *others])
