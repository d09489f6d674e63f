"""A position in a pattern, and errors that name it."""

import re

from edge_automata.errors import GrammarError
from edge_automata.limits import LIMITS
from edge_automata.ranges import Ranges


class Scanner:
    def __init__(self, pattern: str) -> None:
        self.pattern = pattern
        self.at = 0
        self._ranges = 0

    @property
    def done(self) -> bool:
        return self.at >= len(self.pattern)

    def next(self) -> str:
        """Consumes one character. It is empty at the end of the pattern."""
        self.at += 1
        return self.pattern[self.at - 1 : self.at]

    def sees(self, text: str) -> bool:
        return self.pattern.startswith(text, self.at)

    def take(self, text: str) -> bool:
        """Consumes `text` if it comes next."""
        found = self.sees(text)
        if found:
            self.at += len(text)
        return found

    def scan(self, form: re.Pattern[str]) -> re.Match[str] | None:
        """Consumes a match of `form` if one comes next."""
        found = form.match(self.pattern, self.at)
        if found:
            self.at = found.end()
        return found

    def counted(self, ranges: Ranges, start: int) -> Ranges:
        """Counts the set read from `start` on: a short escape may stand for hundreds of ranges."""
        self._ranges += len(ranges)
        if self._ranges > LIMITS.pattern_ranges:
            raise error_at(
                start,
                f"the pattern holds over {LIMITS.pattern_ranges:,} characters and ranges; "
                "use counted repeats, or a choice list for a catalog",
            )
        return ranges


def error_at(offset: int, reason: str) -> GrammarError:
    return GrammarError(reason, f"column {offset + 1}")
