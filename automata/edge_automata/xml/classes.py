"""The sets of characters that XML Schema's patterns name.

Validators follow different editions of Unicode and of XML. So a set has two sides: what every
edition puts in it, which may be written, and what any does, which its complement must avoid.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from unicodedata import ucd_3_2_0

from edge_automata.ranges import Ranges, complement, intersect, merge
from edge_automata.regex.unicode import property_ranges


@dataclass(frozen=True)
class Class:
    surely: Ranges
    maybe: Ranges

    def __invert__(self) -> Class:
        return Class(complement(self.maybe), complement(self.surely))

    def __sub__(self, other: Class) -> Class:
        rest = ~other
        return Class(intersect(self.surely, rest.surely), intersect(self.maybe, rest.maybe))


def exactly(*ranges: tuple[int, int]) -> Class:
    return Class(merge(ranges), merge(ranges))


def union(*classes: Class) -> Class:
    return Class(
        merge(span for each in classes for span in each.surely),
        merge(span for each in classes for span in each.maybe),
    )


_ASCII_START = exactly((0x3A, 0x3A), (0x41, 0x5A), (0x5F, 0x5F), (0x61, 0x7A))
_LATIN_1 = exactly((0xC0, 0xD6), (0xD8, 0xF6), (0xF8, 0xFF))
_OTHER_LETTERS = Class(
    (
        *((0x100, 0x131), (0x134, 0x13E), (0x141, 0x148), (0x14A, 0x17E)),  # Latin
        *((0x38E, 0x3A1), (0x3A3, 0x3CE), (0x410, 0x44F)),  # Greek, Cyrillic
        *((0x5D0, 0x5EA), (0x621, 0x63A), (0x641, 0x64A)),  # Hebrew, Arabic
        *((0x3041, 0x3094), (0x30A1, 0x30FA), (0x4E00, 0x9FA5), (0xAC00, 0xD7A3)),  # East Asian
    ),
    ((0x100, 0xEFFFF),),
)
_NAME_START = union(_ASCII_START, _LATIN_1, _OTHER_LETTERS)
_NAMED = {
    "s": exactly((0x09, 0x0A), (0x0D, 0x0D), (0x20, 0x20)),
    "i": _NAME_START,
    "c": union(_NAME_START, exactly((0x2D, 0x2E), (0x30, 0x39), (0xB7, 0xB7))),
}
_BLOCKS = {"IsBasicLatin": exactly((0, 0x7F)), "IsLatin-1Supplement": exactly((0x80, 0xFF))}
_MOVED: Ranges = ((0x17B4, 0x17B5), (0x180E, 0x180E), (0x1D2C, 0x1D6A), (0x10341, 0x10341))
"""Characters that had another category in some edition between our oldest and our newest."""


@cache
def escaped(letter: str) -> Class:
    """The class of `\\d`, `\\w`, `\\s`, `\\i` or `\\c`."""
    if letter == "w":
        return ~union(*map(_category, "PZC"))
    return _category("Nd") if letter == "d" else _NAMED[letter]


def named(name: str) -> Class | None:
    """The class of `\\p{name}`, or None where it is not known."""
    return _category(name) if name in _old_categories() else _BLOCKS.get(name)


@cache
def _category(name: str) -> Class:
    old, new = merge(_old_categories()[name]), property_ranges(name) or ()
    undefined = merge(_old_categories()["Co"] + _old_categories()["Cn"])
    surely = intersect(intersect(old, new), complement(merge(undefined + _MOVED)))
    return Class(surely, merge(old + new + _MOVED))


@cache
def _old_categories() -> dict[str, list[tuple[int, int]]]:
    """In the first plane of Unicode 3.2, which every version of Python carries unchanged."""
    spans = defaultdict(list)
    for name, run in groupby(range(0x10000), lambda point: ucd_3_2_0.category(chr(point))):
        points = list(run)
        for key in (name, name[0]):
            spans[key].append((points[0], points[-1]))
    return dict(spans)
