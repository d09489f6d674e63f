r"""Defines what `\w`, `\d`, `\s`, `.` and case-insensitive matching mean in each regex dialect.

Python's `re` and Pydantic's engine follow the Unicode version that they were built with, so each
class has two versions. The *narrow* one has the characters that match in every supported release.
The *wide* one has those that match in any release, and is used under a negation. Either way, a text
that the grammar accepts also matches in the user's regex engine.
"""

from dataclasses import dataclass, replace
from enum import Enum
from functools import cache, lru_cache

from edge_automata.frontends.regex.unicode import (
    add_other_cases,
    get_assigned_ranges,
    get_property_ranges,
)
from edge_automata.ranges import Ranges, complement, from_chars, intersect, merge


class Dialect(Enum):
    """A regex engine. Each value is the prefix that selects the dialect in a schema's `pattern`."""

    ECMA = ""
    PYTHON = "(?#re)"
    PYTHON_ASCII = "(?a)"
    RUST = "(?u)"
    """Rust's `regex` crate, which is Pydantic's default engine."""


_OLDEST_UNICODE = {Dialect.PYTHON: "13.0", Dialect.RUST: "15.0"}
"""The Unicode versions of Python 3.10 and of Pydantic 2.0."""

_ASCII: Ranges = ((0, 0x7F),)
_DIGIT: Ranges = ((0x30, 0x39),)
_WORD: Ranges = ((0x30, 0x39), (0x41, 0x5A), (0x5F, 0x5F), (0x61, 0x7A))
_SPACE = merge(
    [(0x09, 0x0D), (0x2000, 0x200A), (0x2028, 0x2029)]
    + [(point, point) for point in (0x20, 0xA0, 0x1680, 0x202F, 0x205F, 0x3000, 0xFEFF)]
)
_NOT_NEWLINE = complement(from_chars("\n"))
_NOT_LINE_END = complement(from_chars("\n\r\u2028\u2029"))
_TURKISH_I = from_chars("Ii\u0130\u0131")
"""Python treats these as one letter when it ignores case. Unicode's simple folding has three."""
_LATE_FOLDS = from_chars("\u0390\u1fd3\u03b0\u1fe3\ufb05\ufb06")
"""Characters that fold to each other only since Unicode 15.1."""


@dataclass(frozen=True)
class CharMode:
    """The settings that decide what a character or class matches at one place in a pattern."""

    dialect: Dialect
    ignore_case: bool = False
    wide: bool = False
    """Whether classes take their wide version, because they are under a negation."""
    syntax: Dialect | None = None
    """The engine that will check the answer, if the pattern names one. Its syntax then holds."""
    verbose: bool = False

    @property
    def negated(self) -> "CharMode":
        """The mode inside a negation."""
        return replace(self, wide=not self.wide)

    @property
    def is_python(self) -> bool:
        return self.dialect in (Dialect.PYTHON, Dialect.PYTHON_ASCII)

    @property
    def within_line(self) -> Ranges:
        """The characters that do not end a line, for `^` and `$` under the `m` flag."""
        return _NOT_LINE_END if self.dialect is Dialect.ECMA else _NOT_NEWLINE

    @property
    def dot(self) -> Ranges:
        """The characters that `.` matches without the `s` flag."""
        return self.within_line if self.wide else _NOT_LINE_END

    def expand_shorthand(self, letter: str) -> Ranges:
        r"""Returns the characters of `\d`, `\s` or `\w`, or their complement for a capital."""
        return _expand_shorthand(self, letter)

    def expand_property(self, ranges: Ranges, negated: bool) -> Ranges:
        r"""Returns the characters of `\p{...}` or `\P{...}`, given the property's ranges."""
        if self.dialect is not Dialect.RUST:
            return self.apply_case(complement(ranges) if negated else ranges)
        if negated:
            return complement(self.negated.expand_property(ranges, False))
        return self.apply_case(self.keep_assigned(ranges))

    def apply_case(self, ranges: Ranges) -> Ranges:
        """Returns the characters that match these literals, with other cases if case is ignored."""
        return _fold_case(self, ranges) if self.ignore_case else ranges

    def keep_assigned(self, ranges: Ranges) -> Ranges:
        """In narrow mode, removes the characters that the oldest supported release lacks."""
        if self.wide or self.dialect not in _OLDEST_UNICODE:
            return ranges
        return intersect(ranges, get_assigned_ranges(_OLDEST_UNICODE[self.dialect]))


@cache
def _expand_shorthand(mode: CharMode, letter: str) -> Ranges:
    if letter.isupper():
        return complement(_expand_shorthand(mode.negated, letter.lower()))
    match mode.dialect, letter:
        case Dialect.PYTHON | Dialect.RUST, "d" if mode.wide:
            return _merge_properties("Nd")
        case _, "d":  # ASCII only, since digits of other scripts would confuse a small model
            return _DIGIT
        case Dialect.ECMA, "s":
            return _SPACE
        case Dialect.PYTHON_ASCII, "s":
            return intersect(_SPACE, _ASCII)
        case Dialect.PYTHON, "s":
            return merge([*_merge_properties("White_Space"), (0x1C, 0x1F)])
        case Dialect.RUST, "s":
            return _merge_properties("White_Space")
        case Dialect.PYTHON, _:
            return mode.keep_assigned(merge([*_WORD, *_merge_properties("L", "N")]))
        case Dialect.RUST, _:
            return mode.keep_assigned(
                _merge_properties("Alphabetic", "M", "Nd", "Pc", "Join_Control")
            )
    return mode.apply_case(_WORD)


@lru_cache(maxsize=1024)
def _fold_case(mode: CharMode, ranges: Ranges) -> Ranges:
    if mode.dialect is Dialect.ECMA:
        return add_other_cases(ranges)
    if mode.dialect is Dialect.PYTHON_ASCII:
        others = intersect(add_other_cases(intersect(ranges, _ASCII)), _ASCII)
    elif mode.wide:
        others = add_other_cases(ranges)
    else:
        others = mode.keep_assigned(add_other_cases(mode.keep_assigned(ranges)))
        others = intersect(others, complement(_LATE_FOLDS))
    if mode.dialect is Dialect.PYTHON and mode.wide and intersect(ranges, _TURKISH_I):
        others += _TURKISH_I
    return merge([*ranges, *others])


def _merge_properties(*names: str) -> Ranges:
    return merge(span for name in names for span in get_property_ranges(name) or ())
