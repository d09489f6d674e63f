"""The numbers in `{m,n}`, which patterns and GBNF write alike."""

from decimal import Decimal

from edge_automata.errors import GrammarError
from edge_automata.limits import LIMITS


def repeat_bounds(least: str, most: str, place: str) -> tuple[int, int | None]:
    """The bounds that two runs of digits give. `most` is empty where there is no upper one."""
    # `int` refuses very long runs of digits, and `Decimal` does not.
    low, high = Decimal(least), Decimal(most or "Infinity")
    if low > high:
        raise GrammarError("this repeat's minimum is above its maximum; swap them", place)
    if low > LIMITS.count:
        raise GrammarError(f"this repeat's minimum is above {LIMITS.count:,}; lower it", place)
    return int(low), int(high) if high <= LIMITS.count else None
