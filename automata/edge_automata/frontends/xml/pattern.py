"""Parses the regex dialect of XML Schema into IR.

A pattern always matches the whole text, and `^` and `$` are ordinary characters.
"""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from unicodedata import ucd_3_2_0

from edge_automata import ir
from edge_automata.frontends.regex.scanner import (
    QUANTIFIER,
    PatternScanner,
    make_error,
    parse_quantifier,
)
from edge_automata.frontends.regex.unicode import get_property_ranges
from edge_automata.limits import LIMITS
from edge_automata.ranges import Ranges, complement, intersect, merge

_PROPERTY = re.compile(r"([pP])\{([^}]{1,80})\}")
_LITERALS = {"n": "\n", "r": "\r", "t": "\t", **{mark: mark for mark in "\\|.?*+(){}-[]^"}}


def parse_pattern(pattern: str) -> ir.Expr:
    """Returns regular IR for a pattern. The place of a `GrammarError` is "column N"."""
    scanner = PatternScanner(pattern)
    expr = _parse_branches(scanner, 0)
    if not scanner.done:
        raise make_error(scanner.at, "this ) closes no group; remove it, or write \\)")
    return expr


def _parse_branches(scanner: PatternScanner, depth: int) -> ir.Expr:
    branches: list[list[ir.Expr]] = [[]]
    while not scanner.done and not scanner.sees(")"):
        if scanner.take("|"):
            branches.append([])
        else:
            branches[-1].append(_parse_repeat(scanner, _parse_atom(scanner, depth)))
    return ir.alt(*(ir.seq(*branch) for branch in branches))


def _parse_repeat(scanner: PatternScanner, item: ir.Expr) -> ir.Expr:
    found = scanner.scan(QUANTIFIER)
    return ir.Repeat(item, *parse_quantifier(found)) if found else item


def _parse_atom(scanner: PatternScanner, depth: int) -> ir.Expr:
    start = scanner.at
    if scanner.take("("):
        if depth >= LIMITS.nesting:
            raise make_error(start, f"groups nest more than {LIMITS.nesting} deep; flatten them")
        group = _parse_branches(scanner, depth + 1)
        if not scanner.take(")"):
            raise make_error(start, "this group is never closed; add ), or write \\(")
        return group
    if (mark := scanner.pattern[start]) in "*+?{]":
        raise make_error(
            start, f"this {mark} is not allowed here; write \\{mark} for the character"
        )
    if scanner.take("["):
        members = _parse_class(scanner)
    else:
        members = _DOT if scanner.take(".") else _to_class(_parse_member(scanner))
    return ir.Chars(scanner.count_ranges(members.narrow, start))


def _parse_class(scanner: PatternScanner) -> _XsdClass:
    """Parses what follows an opening bracket, including a subtraction as in `[a-z-[aeiou]]`."""
    start = scanner.at - 1
    negated = scanner.take("^")
    members = []
    while not (scanner.done or scanner.sees("]") or scanner.sees("-[")):
        members.append(_parse_range(scanner))
    found = ~_unite(*members) if negated else _unite(*members)
    if scanner.take("-["):
        found -= _parse_class(scanner)
    if not members or not scanner.take("]"):
        raise make_error(start, "this class is empty or never closed; write \\[ for a bracket")
    return found


def _parse_range(scanner: PatternScanner) -> _XsdClass:
    start = scanner.at
    low = _parse_member(scanner)
    if any(map(scanner.sees, ("-]", "-[", "--["))) or not scanner.take("-") or scanner.done:
        return _to_class(low)
    high = _parse_member(scanner)
    if isinstance(low, _XsdClass) or isinstance(high, _XsdClass):
        return _unite(*map(_to_class, (low, ord("-"), high)))  # as in [\w-.]
    if low > high:
        raise make_error(start, "this range is backwards; swap its ends, or write \\-")
    return _make_class((low, high))


def _parse_member(scanner: PatternScanner) -> int | _XsdClass:
    start = scanner.at
    if not scanner.take("\\"):
        return ord(scanner.next())
    if found := scanner.scan(_PROPERTY):
        if (members := _get_property_class(found[2])) is None:
            raise make_error(start, f"{found[0]} is not supported; write its range of characters")
        return members if found[1] == "p" else ~members
    letter = scanner.next()
    if letter in _LITERALS:
        return ord(_LITERALS[letter])
    if letter and letter in "dwsicDWSIC":
        members = _get_escape_class(letter.lower())
        return members if letter.islower() else ~members
    raise make_error(
        start, f"\\{letter} is not an escape in XML Schema; write the character itself"
    )


def _to_class(member: int | _XsdClass) -> _XsdClass:
    return _make_class((member, member)) if isinstance(member, int) else member


@dataclass(frozen=True)
class _XsdClass:
    """A character class. It has two versions, because validators differ in their Unicode data."""

    narrow: Ranges
    """The characters that every validator puts in the class. Only these are written."""
    wide: Ranges
    """The characters that any validator puts in the class. Its negation must avoid them all."""

    def __invert__(self) -> _XsdClass:
        return _XsdClass(complement(self.wide), complement(self.narrow))

    def __sub__(self, other: _XsdClass) -> _XsdClass:
        rest = ~other
        return _XsdClass(intersect(self.narrow, rest.narrow), intersect(self.wide, rest.wide))


def _make_class(*ranges: tuple[int, int]) -> _XsdClass:
    return _XsdClass(merge(ranges), merge(ranges))


def _unite(*classes: _XsdClass) -> _XsdClass:
    return _XsdClass(
        merge(span for each in classes for span in each.narrow),
        merge(span for each in classes for span in each.wide),
    )


_ASCII_START = _make_class((0x3A, 0x3A), (0x41, 0x5A), (0x5F, 0x5F), (0x61, 0x7A))
_LATIN_1 = _make_class((0xC0, 0xD6), (0xD8, 0xF6), (0xF8, 0xFF))
_OTHER_LETTERS = _XsdClass(
    (
        *((0x100, 0x131), (0x134, 0x13E), (0x141, 0x148), (0x14A, 0x17E)),  # Latin
        *((0x38E, 0x3A1), (0x3A3, 0x3CE), (0x410, 0x44F)),  # Greek, Cyrillic
        *((0x5D0, 0x5EA), (0x621, 0x63A), (0x641, 0x64A)),  # Hebrew, Arabic
        *((0x3041, 0x3094), (0x30A1, 0x30FA), (0x4E00, 0x9FA5), (0xAC00, 0xD7A3)),  # East Asian
    ),
    ((0x100, 0xEFFFF),),
)
_NAME_START = _unite(_ASCII_START, _LATIN_1, _OTHER_LETTERS)
_ESCAPE_CLASSES = {
    "s": _make_class((0x09, 0x0A), (0x0D, 0x0D), (0x20, 0x20)),
    "i": _NAME_START,
    "c": _unite(_NAME_START, _make_class((0x2D, 0x2E), (0x30, 0x39), (0xB7, 0xB7))),
}
_DOT = ~_make_class((0x0A, 0x0A), (0x0D, 0x0D))
_BLOCKS = {"IsBasicLatin": _make_class((0, 0x7F)), "IsLatin-1Supplement": _make_class((0x80, 0xFF))}
_RECATEGORIZED: Ranges = ((0x17B4, 0x17B5), (0x180E, 0x180E), (0x1D2C, 0x1D6A), (0x10341, 0x10341))
"""Characters that had another category in some Unicode version between our oldest and newest."""


@cache
def _get_escape_class(letter: str) -> _XsdClass:
    r"""Returns the class of `\d`, `\w`, `\s`, `\i` or `\c`."""
    if letter == "w":
        return ~_unite(*map(_get_category, "PZC"))
    return _get_category("Nd") if letter == "d" else _ESCAPE_CLASSES[letter]


def _get_property_class(name: str) -> _XsdClass | None:
    r"""Returns the class of `\p{name}`, or None if it is not supported."""
    return _get_category(name) if name in _load_old_categories() else _BLOCKS.get(name)


@cache
def _get_category(name: str) -> _XsdClass:
    old, new = merge(_load_old_categories()[name]), get_property_ranges(name) or ()
    undefined = merge(_load_old_categories()["Co"] + _load_old_categories()["Cn"])
    narrow = intersect(intersect(old, new), complement(merge(undefined + _RECATEGORIZED)))
    return _XsdClass(narrow, merge(old + new + _RECATEGORIZED))


@cache
def _load_old_categories() -> dict[str, list[tuple[int, int]]]:
    """Returns the categories of Unicode 3.2's first plane, which every Python version includes."""
    spans = defaultdict(list)
    for name, run in groupby(range(0x10000), lambda point: ucd_3_2_0.category(chr(point))):
        points = list(run)
        for key in (name, name[0]):
            spans[key].append((points[0], points[-1]))
    return dict(spans)
