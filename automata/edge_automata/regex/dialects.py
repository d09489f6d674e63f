"""What `\\w`, `\\d`, `\\s`, `.` and ignoring case mean to each regex engine.

Python's `re` and Pydantic's engine follow the Unicode version that they were built with. So a set
has two readings. The narrow one holds only characters that match in every supported release. The
wide one holds all that match in any, and is used under a negation. Either way, a text that we
admit matches in the user's engine.
"""

from dataclasses import dataclass, replace
from enum import Enum
from functools import cache, lru_cache

from edge_automata.ranges import Ranges, complement, intersect, merge, of_letters
from edge_automata.regex.unicode import assigned_by, property_ranges, with_other_cases


class Dialect(Enum):
    """Each value is the prefix that selects the dialect in a schema's `pattern`."""

    ECMA = ""
    PYTHON = "(?#re)"
    PYTHON_ASCII = "(?a)"
    RUST = "(?u)"
    """The `regex` crate, which is Pydantic's default engine."""


_OLDEST_UNICODE = {Dialect.PYTHON: "13.0", Dialect.RUST: "15.0"}
"""Of Python 3.10, and of Pydantic 2.0."""

_ASCII: Ranges = ((0, 0x7F),)
_DIGIT: Ranges = ((0x30, 0x39),)
_WORD: Ranges = ((0x30, 0x39), (0x41, 0x5A), (0x5F, 0x5F), (0x61, 0x7A))
_SPACE = merge(
    [(0x09, 0x0D), (0x2000, 0x200A), (0x2028, 0x2029)]
    + [(point, point) for point in (0x20, 0xA0, 0x1680, 0x202F, 0x205F, 0x3000, 0xFEFF)]
)
_NOT_NEWLINE = complement(of_letters("\n"))
_NOT_LINE_END = complement(of_letters("\n\r\u2028\u2029"))
_TURKISH_I = of_letters("Ii\u0130\u0131")
"""One letter to Python when it ignores case, but three to Unicode's simple folding."""
_LATE_FOLDS = of_letters("\u0390\u1fd3\u03b0\u1fe3\ufb05\ufb06")
"""Old characters that have folded to each other only since Unicode 15.1."""


@dataclass(frozen=True)
class Reading:
    """How characters are read at one place in a pattern."""

    dialect: Dialect
    ignore_case: bool = False
    wide: bool = False

    @property
    def negated(self) -> "Reading":
        return replace(self, wide=not self.wide)

    @property
    def is_python(self) -> bool:
        return self.dialect in (Dialect.PYTHON, Dialect.PYTHON_ASCII)

    @property
    def within_line(self) -> Ranges:
        """What does not end a line, for `^` and `$` under the flag `m`."""
        return _NOT_LINE_END if self.dialect is Dialect.ECMA else _NOT_NEWLINE

    @property
    def dot(self) -> Ranges:
        return self.within_line if self.wide else _NOT_LINE_END

    def shorthand(self, letter: str) -> Ranges:
        """The set of `\\d`, `\\s` or `\\w`, or with a capital letter its complement."""
        return _shorthand(self, letter)

    def of_property(self, ranges: Ranges, negated: bool) -> Ranges:
        """The set of `\\p{...}` or `\\P{...}`, given the property's code points."""
        if self.dialect is not Dialect.RUST:
            return self.cased(complement(ranges) if negated else ranges)
        if negated:
            return complement(self.negated.of_property(ranges, False))
        return self.cased(self.known(ranges))

    def cased(self, ranges: Ranges) -> Ranges:
        """The characters that match a set of literal ones."""
        return _with_cases(self, ranges) if self.ignore_case else ranges

    def known(self, ranges: Ranges) -> Ranges:
        """In the narrow reading, only the characters that the oldest supported release has."""
        if self.wide or self.dialect not in _OLDEST_UNICODE:
            return ranges
        return intersect(ranges, assigned_by(_OLDEST_UNICODE[self.dialect]))


@cache
def _shorthand(reading: Reading, letter: str) -> Ranges:
    if letter.isupper():
        return complement(_shorthand(reading.negated, letter.lower()))
    match reading.dialect, letter:
        case Dialect.PYTHON | Dialect.RUST, "d" if reading.wide:
            return _properties("Nd")
        case _, "d":  # other scripts' digits would only lead a small model astray
            return _DIGIT
        case Dialect.ECMA, "s":
            return _SPACE
        case Dialect.PYTHON_ASCII, "s":
            return intersect(_SPACE, _ASCII)
        case Dialect.PYTHON, "s":
            return merge([*_properties("White_Space"), (0x1C, 0x1F)])
        case Dialect.RUST, "s":
            return _properties("White_Space")
        case Dialect.PYTHON, _:
            return reading.known(merge([*_WORD, *_properties("L", "N")]))
        case Dialect.RUST, _:
            return reading.known(_properties("Alphabetic", "M", "Nd", "Pc", "Join_Control"))
    return reading.cased(_WORD)


@lru_cache(maxsize=1024)
def _with_cases(reading: Reading, ranges: Ranges) -> Ranges:
    if reading.dialect is Dialect.ECMA:
        return with_other_cases(ranges)
    if reading.dialect is Dialect.PYTHON_ASCII:
        others = intersect(with_other_cases(intersect(ranges, _ASCII)), _ASCII)
    elif reading.wide:
        others = with_other_cases(ranges)
    else:
        others = reading.known(with_other_cases(reading.known(ranges)))
        others = intersect(others, complement(_LATE_FOLDS))
    if reading.dialect is Dialect.PYTHON and reading.wide and intersect(ranges, _TURKISH_I):
        others += _TURKISH_I
    return merge([*ranges, *others])


def _properties(*names: str) -> Ranges:
    return merge(span for name in names for span in property_ranges(name) or ())
