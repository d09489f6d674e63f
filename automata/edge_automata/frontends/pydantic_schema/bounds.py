"""Regular expressions that bound a number, a date, a time or a duration written as a string.

JSON Schema can bound only numbers. Two strings of the same layout compare as their first differing
digits do, so a bound on a string is a lookahead that rejects each prefix that is too low or too
high.
"""

import re
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from typing import NamedTuple

_MICROSECOND = timedelta(microseconds=1)
_UNIT_SECONDS = {"Y": 365 * 86_400, "W": 7 * 86_400, "D": 86_400, "H": 3_600, "M": 60, "S": 1}
"""The length of each ISO 8601 unit, as Pydantic counts it."""


class DecimalBound(NamedTuple):
    value: Decimal
    strict: bool = False


def build_number_lookahead(low: DecimalBound | None, high: DecimalBound | None) -> str:
    """Returns a lookahead that bounds a decimal with no exponent, plus sign or leading zero.

    It rejects -0.
    """
    sides = []
    if high is None or high.value >= 0:
        sides.append("(?!-)" + _bound_magnitude(low if low and low.value >= 0 else None, high))
    if low is None or low.value < 0:
        lowest = high if high and high.value < 0 else DecimalBound(Decimal(0), strict=True)
        sides.append("-" + _bound_magnitude(lowest, low))
    return f"(?={'|'.join(sides)})" if sides else "(?!)"


def build_datetime_lookahead(bound: date | time, *, is_low: bool, strict: bool) -> str:
    """Returns a lookahead that applies one bound to a date, time or datetime in ISO format."""
    inward = 1 if is_low else -1

    def build_bound(edge: date | time) -> str:
        text = edge.isoformat()
        text = text.rstrip("0") if "." in text else text
        return f"(?!{_match_below(text) if is_low else _match_above(text)})"

    if not isinstance(bound, datetime | time):
        return build_bound(bound + inward * strict * timedelta(days=1))
    edge = bound if isinstance(bound, datetime) else datetime.combine(date(2000, 1, 2), bound)
    edge += inward * strict * _MICROSECOND
    wall = edge.replace(tzinfo=None)
    own = build_bound(wall if isinstance(bound, datetime) else wall.time())
    if edge.utcoffset() is None:  # Pydantic then compares the clocks, whatever the text's zone
        return own
    same_zone = re.escape(edge.isoformat().removeprefix(wall.isoformat()))
    zone = "(?:[Zz]|[+-]00:00)" if edge.utcoffset() == timedelta(0) else same_zone
    alternatives = [f"{own}.*:..:[\\d.]+{zone}$", f"{own}[^:]*:..:[\\d.]+$"]
    if isinstance(bound, datetime) and date.min.year < edge.year < date.max.year:
        utc = edge.astimezone(timezone.utc).replace(tzinfo=None)
        # No zone is a whole day from UTC.
        alternatives += [
            f"{build_bound(utc)}.*[Zz]$",
            build_bound(utc + inward * timedelta(days=1)),
        ]
    return f"(?={'|'.join(alternatives)})"


def build_duration_pattern(low: timedelta, high: timedelta) -> str:
    """Returns a pattern for the ISO 8601 durations within inclusive bounds.

    The first field may have any size, as in PT90M, and each later one stays below the unit before
    it. Months, which have no exact length, are left out.
    """
    lowest, highest = low // _MICROSECOND, high // _MICROSECOND
    if high == timedelta.max and lowest in (0, 1):  # the usual bounds, at a fraction of the cost
        return r"P.*" if lowest == 0 else r"(?!.*\.\d{7})P.*[1-9].*"
    layouts = ("YDHMS", "WDHMS", "DHMS", "HMS", "MS", "S")
    signs = [("", max(lowest, 0), highest), ("-", max(-highest, 1), -lowest)]
    alternatives = [
        f"{sign}P{_build_fields(units, first, last)}"
        for sign, first, last in signs
        for units in layouts
        if first <= last
    ]
    return f"(?![^T]*M)(?:{'|'.join(alternatives) or '(?!)'})"


def _build_fields(units: str, lowest: int, highest: int) -> str:
    """Matches fields in these units that add up to between `lowest` and `highest` microseconds."""
    unit, size = units[0], _UNIT_SECONDS[units[0]] * 10**6

    def build_field(first: int, last: int, scale: int = 0) -> str:
        within = _bound_magnitude(
            *(DecimalBound(Decimal(f"{end}e-{scale}")) for end in (first, last))
        )
        fraction = r"(?:\.\d+)?" if scale else ""
        return rf"(?:T?{within}(?:0|[1-9]\d*){fraction}{unit})" + "?" * (first == 0)

    if unit == "S":
        return build_field(lowest, highest, scale=6)
    alternatives = [
        build_field(first, last) + _build_fields(units[1:], low, high)
        for first, last, low, high in _split_range(lowest, highest, size)
    ]
    return f"(?:{'|'.join(alternatives)})"


def _split_range(lowest: int, highest: int, size: int) -> Iterator[tuple[int, int, int, int]]:
    """Splits a range into blocks, each a range of quotients by `size` and a range of remainders."""
    (first, low), (last, high) = divmod(lowest, size), divmod(highest, size)
    if first == last:
        yield first, last, low, high
        return
    if low:
        yield first, first, low, size - 1
        first += 1
    if high < size - 1:
        yield last, last, 0, high
        last -= 1
    if first <= last:
        yield first, last, 0, size - 1


def _bound_magnitude(low: DecimalBound | None, high: DecimalBound | None) -> str:
    """Returns lookaheads that bound an unsigned number. The signs of the bounds are ignored."""
    lookaheads = []
    if low:
        below, above = _match_below_and_above(low.value)
        lookaheads.append(f"(?={above})" if low.strict else f"(?!{below})" if low.value else "")
    if high:
        below, above = _match_below_and_above(high.value)
        lookaheads.append(f"(?={below})" if high.strict else f"(?!{above})")
    return "".join(lookaheads)


def _match_below_and_above(value: Decimal) -> tuple[str, str]:
    """Returns patterns for the prefixes of numbers below `abs(value)`, and of those above it."""
    whole, _, fraction = f"{value.copy_abs():f}".partition(".")
    text = f"{whole}.{fraction}".rstrip("0").removesuffix(".")
    length = len(whole)
    shorter = rf"\d{{1,{length - 1}}}(?:\D|$)|" if length > 1 else ""
    below = rf"{shorter}(?!\d{{{length + 1}}})(?:{_match_below(text)})"
    return below, rf"\d{{{length + 1}}}|(?=\d{{{length}}})(?:{_match_above(text)})"


def _match_below(text: str) -> str:
    """Matches the prefixes of strings less than `text`, whose fraction has no trailing 0."""
    prefixes = []
    point = text.find(".")
    for at, char in enumerate(text):
        if char in "123456789":
            prefixes.append(f"{_escape_prefix(text[:at])}[0-{int(char) - 1}]")
        if 0 <= point <= at != point + 1:  # the fraction ends early
            prefixes.append(rf"{_escape_prefix(text[:at])}(?:[^\d.]|$)")
    return "|".join(prefixes) or "(?!)"


def _match_above(text: str) -> str:
    prefixes = [
        f"{_escape_prefix(text[:at])}[{int(char) + 1}-9]"
        for at, char in enumerate(text)
        if char in "012345678"
    ]
    point = "" if "." in text else r"\."
    return "|".join([*prefixes, f"{_escape_prefix(text)}{point}0*[1-9]"])


def _escape_prefix(text: str) -> str:
    return text.replace(".", r"\.").replace("T", "[Tt]")
