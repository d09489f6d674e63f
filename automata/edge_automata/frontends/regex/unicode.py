"""Looks up Unicode properties, by name, and case folding.

The data is a table in this package, written by scripts/unicode_table.py. `unicodedata` is not used
because it changes with the Python version, and a source must always compile to the same bytes.
"""

import json
import re
from bisect import bisect_left, bisect_right
from functools import cache, lru_cache
from importlib.resources import files
from itertools import accumulate
from typing import Any

from edge_automata.ranges import SCALARS, Ranges, intersect, merge

_FAMILIES = {
    "generalcategory": "gc",
    "gc": "gc",
    "script": "sc",
    "sc": "sc",
    "scriptextensions": "scx",
    "scx": "scx",
}
_BARE_FAMILIES = ("gc", "binary", "sc")
"""Where a name without a family is looked up, in this order."""


@cache
def _load_table() -> Any:
    return json.loads((files(__package__) / "unicode.json").read_text(encoding="utf-8"))


@cache
def _index_family(family: str) -> dict[str, str]:
    """Returns the encoded ranges of each value of one property, under each of the value's names."""
    values = _load_table()[family].items()
    return {_normalize(name): gaps for names, gaps in values for name in names.split()}


def _normalize(name: str) -> str:
    """Drops what Unicode's loose matching of names ignores: case, spaces, hyphens, underscores."""
    return re.sub("[ _-]", "", name).lower()


@lru_cache(maxsize=256)
def get_property_ranges(name: str) -> Ranges | None:
    r"""Returns the code points of `\p{name}`, or None if there is no such property."""
    family, equals, value = _normalize(name).replace(":", "=").rpartition("=")
    if equals and family not in _FAMILIES:
        return None
    for spelling in (value, value.removeprefix("is")):
        for each in [_FAMILIES[family]] if equals else _BARE_FAMILIES:
            if spelling in _index_family(each):
                return _decode_ranges(_index_family(each)[spelling])
    return None


@cache
def get_assigned_ranges(version: str) -> Ranges:
    """Returns the code points that were assigned in the given version of Unicode."""
    return _decode_ranges(_load_table()["age"][version])


def _decode_ranges(gaps: str) -> Ranges:
    """Decodes ranges that are stored as the differences between consecutive endpoints."""
    bounds = list(accumulate(map(int, gaps.split())))
    return intersect(tuple(zip(bounds[::2], bounds[1::2], strict=True)), SCALARS)


@cache
def _load_case_groups() -> tuple[list[int], dict[int, list[int]]]:
    """Returns the sorted code points that have another case, and all the cases of each."""
    groups = [
        [int(point) for point in group.split()] for group in _load_table()["cases"].split(",")
    ]
    cases = {point: group for group in groups for point in group}
    return sorted(cases), cases


@lru_cache(maxsize=1024)
def add_other_cases(ranges: Ranges) -> Ranges:
    """Returns `ranges` plus their other cases, under simple case folding."""
    points, cases = _load_case_groups()
    others = [
        (other, other)
        for low, high in ranges
        for point in points[bisect_left(points, low) : bisect_right(points, high)]
        for other in cases[point]
        if not low <= other <= high
    ]
    return merge([*ranges, *others])
