"""Scans the text of a pattern, and parses repeat counts. The XML and GBNF front ends reuse both."""

import re
from decimal import Decimal

from edge_automata.errors import GrammarError
from edge_automata.limits import LIMITS
from edge_automata.ranges import Ranges

RepeatBounds = tuple[int, int | None]

OPERATORS: dict[str, RepeatBounds] = {"*": (0, None), "+": (1, None), "?": (0, 1)}
QUANTIFIER = re.compile(r"([*+?])|\{([0-9]+)(,([0-9]*))?\}")


class PatternScanner:
    """A cursor in a pattern. `at` is the offset of the next character."""

    def __init__(self, pattern: str) -> None:
        self.pattern = pattern
        self.at = 0
        self._ranges = 0

    @property
    def done(self) -> bool:
        return self.at >= len(self.pattern)

    def next(self) -> str:
        """Consumes and returns one character, or "" at the end of the pattern."""
        self.at += 1
        return self.pattern[self.at - 1 : self.at]

    def sees(self, text: str) -> bool:
        """Returns whether `text` comes next, without consuming it."""
        return self.pattern.startswith(text, self.at)

    def take(self, text: str) -> bool:
        """Consumes `text` if it comes next, and returns whether it did."""
        found = self.sees(text)
        if found:
            self.at += len(text)
        return found

    def scan(self, regex: re.Pattern[str]) -> re.Match[str] | None:
        """Consumes and returns a match of `regex`, if one comes next."""
        found = regex.match(self.pattern, self.at)
        if found:
            self.at = found.end()
        return found

    def count_ranges(self, ranges: Ranges, start: int) -> Ranges:
        """Counts a class that starts at `start` against the pattern's size limit, and returns it.

        The limit is on ranges because a short escape can expand to hundreds of them.
        """
        self._ranges += len(ranges)
        if self._ranges > LIMITS.pattern_ranges:
            raise make_error(
                start,
                f"the pattern has over {LIMITS.pattern_ranges:,} characters and ranges; "
                "use counted repeats, or a Choice for a long list of texts",
            )
        return ranges


def make_error(offset: int, reason: str) -> GrammarError:
    """Returns an error whose place is the column of `offset`."""
    return GrammarError(reason, f"column {offset + 1}")


def parse_quantifier(found: re.Match[str]) -> RepeatBounds:
    """Returns the minimum and maximum count of a match of `QUANTIFIER`."""
    operator, least, comma, most = found.groups()
    if operator:
        return OPERATORS[operator]
    return parse_repeat_bounds(least, most if comma else least, f"column {found.start() + 1}")


def parse_repeat_bounds(least: str, most: str, place: str) -> RepeatBounds:
    """Parses a minimum and a maximum count. An empty or unreachably large maximum becomes None."""
    # `int` raises on thousands of digits, and `Decimal` does not.
    low, high = Decimal(least), Decimal(most or "Infinity")
    if low > high:
        raise GrammarError("this repeat's minimum is above its maximum; swap them", place)
    if low > LIMITS.count:
        raise GrammarError(f"this repeat's minimum is above {LIMITS.count:,}; lower it", place)
    return int(low), int(high) if high <= LIMITS.count else None
