"""Quantifiers, which both dialects of patterns and GBNF write alike."""

import re
from decimal import Decimal

from edge_automata.errors import GrammarError
from edge_automata.limits import LIMITS

Bounds = tuple[int, int | None]

OPERATORS: dict[str, Bounds] = {"*": (0, None), "+": (1, None), "?": (0, 1)}
QUANTIFIER = re.compile(r"([*+?])|\{([0-9]+)(,([0-9]*))?\}")


def quantifier_bounds(found: re.Match[str]) -> Bounds:
    """Of a match of `QUANTIFIER` in a pattern."""
    operator, least, comma, most = found.groups()
    if operator:
        return OPERATORS[operator]
    return repeat_bounds(least, most if comma else least, f"column {found.start() + 1}")


def repeat_bounds(least: str, most: str, place: str) -> Bounds:
    """The bounds that two runs of digits give. `most` is empty where there is no upper one."""
    # `int` refuses very long runs of digits, and `Decimal` does not.
    low, high = Decimal(least), Decimal(most or "Infinity")
    if low > high:
        raise GrammarError("this repeat's minimum is above its maximum; swap them", place)
    if low > LIMITS.count:
        raise GrammarError(f"this repeat's minimum is above {LIMITS.count:,}; lower it", place)
    return int(low), int(high) if high <= LIMITS.count else None
